package web

import (
	"encoding/json"
	"net/url"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
)

// selection is what the table picker says of a spec's tables.
type selection struct {
	// chosen is the spec's tables, and excluded its excludeTables.
	chosen   []connectors.TableEntry
	excluded []string
	// known is chosen, plus the entries that are unticked but would get their rules back if they were ticked again.
	known []connectors.TableEntry
}

// readSelection applies the picker's checkboxes and column rules to the entries that it was shown with, and to the
// spec's excludeTables.
func readSelection(syntax connectors.Syntax, form url.Values, excludeTables []string) (selection, error) {
	var shown []connectors.TableEntry
	if json.Unmarshal([]byte(form.Get("entries")), &shown) != nil {
		return selection{}, errUnreadable
	}
	ticked := setOf(form["table"])
	unticked := setOf(form["excluded"])
	opened := setOf(form["opened"])
	wildcards := wildcardsAmong(syntax, form["table"])

	s := selection{excluded: readExclusions(syntax, excludeTables, form["excluded"], ticked, shown)}
	isExcluded := syntax.MatchesAny(s.excluded)

	for i, entry := range withEntriesFor(syntax, shown, slices.Concat(form["table"], form["opened"])) {
		name := syntax.Spelled(entry.Name)
		wasListed := i < len(shown)
		var inherited connectors.Choice
		if !wasListed {
			inherited = entry.Choice
		}
		if opened[name] {
			entry = readRules(syntax, form, entry)
		}
		dropsKeptRules := !wasListed && entry.KeptRules == connectors.RulesIgnored
		hasOwnRules := !entry.Equal(inherited) || dropsKeptRules

		pattern, _ := syntax.ParsePattern(name)
		table, isOneTable := pattern.Exact()
		covered := slices.ContainsFunc(wildcards, pattern.Overlaps) && !unticked[name]
		tickedByWildcard := isOneTable && covered && !isExcluded(table)
		if tickedByWildcard && !wasListed && !hasOwnRules {
			continue // The wildcard's entry says all there is to say.
		}
		if ticked[name] || hasOwnRules {
			s.known = append(s.known, entry)
		}
		// Rules must stay for as long as a wildcard selects their tables, or hidden columns would be sent.
		rulesStillApply := hasOwnRules && covered
		if ticked[name] || rulesStillApply {
			s.chosen = append(s.chosen, entry)
		}
	}
	return s, nil
}

// readExclusions adds the tables that were unticked under a wildcard, and removes those that were ticked again.
func readExclusions(
	syntax connectors.Syntax, old, unticked []string, ticked map[string]bool, shown []connectors.TableEntry,
) []string {
	exclusions := slices.DeleteFunc(slices.Clone(old), func(text string) bool {
		name := syntax.Spelled(text)
		wasListed := slices.ContainsFunc(shown, func(e connectors.TableEntry) bool { return syntax.Spelled(e.Name) == name })
		return !isWildcard(syntax, text) && ticked[name] && !wasListed
	})
	isExcluded := syntax.MatchesAny(exclusions)
	for _, name := range unticked {
		if !isExcluded(tableNamed(name)) {
			exclusions = append(exclusions, name)
		}
	}
	return exclusions
}

// withEntriesFor adds an entry for each name that has none, with the settings that a wildcard has given it so far.
func withEntriesFor(syntax connectors.Syntax, entries []connectors.TableEntry, names []string) []connectors.TableEntry {
	listed := map[string]bool{}
	var wildcards []connectors.TableEntry
	for _, entry := range entries {
		listed[syntax.Spelled(entry.Name)] = true
		if isWildcard(syntax, entry.Name) {
			wildcards = append(wildcards, entry)
		}
	}
	for _, name := range names {
		if !listed[name] {
			listed[name] = true
			entries = append(entries, entryFor(syntax, wildcards, name))
		}
	}
	return entries
}

// entryFor returns an entry for a table with the settings that are in force for it: its own, or else a wildcard's.
func entryFor(syntax connectors.Syntax, entries []connectors.TableEntry, table string) connectors.TableEntry {
	own, _ := syntax.ParsePattern(table)
	var found connectors.TableEntry
	for _, entry := range entries {
		pattern, _ := syntax.ParsePattern(entry.Name)
		if own.IsWildcard() || !pattern.Overlaps(own) {
			continue
		}
		isOwnWithRules := !pattern.IsWildcard() && hasRules(entry)
		if isOwnWithRules || !hasRules(found) {
			found = entry
		}
	}
	found.Name = table
	return found
}

func hasRules(entry connectors.TableEntry) bool { return !entry.Equal(connectors.Choice{}) }

func isWildcard(syntax connectors.Syntax, name string) bool {
	pattern, _ := syntax.ParsePattern(name)
	return pattern.IsWildcard()
}

func wildcardsAmong(syntax connectors.Syntax, names []string) []connectors.Pattern {
	var wildcards []connectors.Pattern
	for _, name := range names {
		pattern, err := syntax.ParsePattern(name)
		if err == nil && pattern.IsWildcard() {
			wildcards = append(wildcards, pattern)
		}
	}
	return wildcards
}

// tableNamed parses a name as the catalog spells it, which is the same for every kind of source.
func tableNamed(spelled string) connectors.TableName {
	pattern, _ := connectors.Syntax{}.ParsePattern(spelled)
	name, _ := pattern.Exact()
	return name
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}
