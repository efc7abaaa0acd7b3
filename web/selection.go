package web

import (
	"encoding/json"
	"net/url"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
)

// selection is what the picker says of a spec's tables.
type selection struct {
	// chosen is the spec's tables, and excluded its excludeTables.
	chosen   []connectors.TableEntry
	excluded []string
	// known is chosen, and the entries whose boxes are cleared but whose rules come back with them.
	known []connectors.TableEntry
}

// readSelection lays the picker's boxes and column rules over the entries that it was shown with, and over the spec's excludeTables.
func readSelection(form url.Values, excludeTables []string) (s selection, err error) {
	var shown []connectors.TableEntry
	if json.Unmarshal([]byte(form.Get("entries")), &shown) != nil {
		return s, errUnreadable
	}
	ticked := setOf(form["table"])
	unticked := setOf(form["excluded"])
	opened := setOf(form["opened"])
	var wildcards []connectors.Pattern
	for _, name := range form["table"] {
		if pattern, err := connectors.ParsePattern(name); err == nil && pattern.IsWildcard() {
			wildcards = append(wildcards, pattern)
		}
	}
	s.excluded = readExclusions(excludeTables, form["excluded"], ticked, shown)
	isExcluded := connectors.MatchesAny(s.excluded)

	for i, entry := range withEntriesFor(shown, slices.Concat(form["table"], form["opened"])) {
		name := entry.Spelled()
		wasListed := i < len(shown)
		inherited := either(wasListed, connectors.Choice{}, entry.Choice)
		if opened[name] {
			entry = readRules(form, entry)
		}
		ownRules := !entry.Equal(inherited) || !wasListed && entry.KeptRules == connectors.RulesIgnored

		pattern, _ := connectors.ParsePattern(name)
		table, exact := pattern.Exact()
		covered := slices.ContainsFunc(wildcards, pattern.Overlaps) && !unticked[name]
		if exact && covered && !isExcluded(table) && !wasListed && !ownRules {
			continue // its box is ticked by a wildcard, which says it all
		}
		if ticked[name] || ownRules {
			s.known = append(s.known, entry)
		}
		// Rules must stay for as long as a wildcard selects their tables, or hidden columns would be sent.
		if ticked[name] || ownRules && covered {
			s.chosen = append(s.chosen, entry)
		}
	}
	return s, nil
}

// readExclusions adds the tables that were unticked under a wildcard, and takes out those that were ticked again.
func readExclusions(old, unticked []string, ticked map[string]bool, shown []connectors.TableEntry) []string {
	exclusions := slices.DeleteFunc(slices.Clone(old), func(text string) bool {
		name := connectors.TableEntry{Name: text}.Spelled()
		pattern, _ := connectors.ParsePattern(text)
		wasListed := slices.ContainsFunc(shown, func(entry connectors.TableEntry) bool { return entry.Spelled() == name })
		return !pattern.IsWildcard() && ticked[name] && !wasListed
	})
	isExcluded := connectors.MatchesAny(exclusions)
	for _, name := range unticked {
		if !isExcluded(tableNamed(name)) {
			exclusions = append(exclusions, name)
		}
	}
	return exclusions
}

// tableNamed reads a name as the catalog spells it.
func tableNamed(spelled string) connectors.TableName {
	pattern, _ := connectors.ParsePattern(spelled)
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
