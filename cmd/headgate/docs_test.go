package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/internal/document"
)

var update = flag.Bool("update", false, "write the tables of docs/settings.md")

func read(t *testing.T, pattern string) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../" + pattern)
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		texts[path] = string(text)
	}
	if len(texts) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return texts
}

func manual(t *testing.T) map[string]string {
	pages := read(t, "docs/*.md")
	maps.Copy(pages, read(t, "*.md"))
	return pages
}

func flagTable(title string, flags *pflag.FlagSet, wanted func(name string) bool) string {
	text := "\n## " + title + "\n\n| Flag | Default | Meaning |\n|---|---|---|\n"
	flags.VisitAll(func(f *pflag.Flag) {
		value := ""
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			value = "required"
		} else if !slices.Contains([]string{"", "[]", "false", "0"}, f.DefValue) {
			value = "`" + f.DefValue + "`"
		}
		if wanted(f.Name) {
			text += fmt.Sprintf("| `--%s` | %s | %s |\n", f.Name, value, strings.ReplaceAll(f.Usage, "*", `\*`))
		}
	})
	return text
}

func TestSettingsPageIsCurrent(t *testing.T) {
	server := serverCommand().Flags()
	worker := workerCommand().Flags()
	all := func(string) bool { return true }
	shared := func(name string) bool { return worker.Lookup(name) != nil }
	tables := flagTable("`server` and `worker`", server, shared) +
		flagTable("`server`", server, func(name string) bool { return worker.Lookup(name) == nil }) +
		flagTable("`worker`", worker, func(name string) bool { return server.Lookup(name) == nil })
	for _, cmd := range []*cobra.Command{migrateCommand(), rekeyCommand(), devCommand(), runCommand()} {
		tables += flagTable("`"+cmd.Name()+"`", cmd.Flags(), all)
	}
	for path, text := range read(t, "docs/settings.md") {
		head, _, _ := strings.Cut(text, "\n## ")
		if *update {
			check(t, os.WriteFile(path, []byte(head+tables), 0o600))
		} else if text != head+tables {
			t.Error("run make generate")
		}
	}
}

func TestDocsAndDeploymentsNameOnlySettingsThatExist(t *testing.T) {
	known := []string{"token", "cache-dir", "help"}
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(rootCommand(nil))
	setting := regexp.MustCompile("`--([a-z-]+)|HEADGATE_([A-Z_]+)")
	sources := []map[string]string{manual(t), read(t, "deploy/compose.yaml"), read(t, "deploy/systemd/*")}
	for _, texts := range sources {
		for path, text := range texts {
			for _, match := range setting.FindAllStringSubmatch(text, -1) {
				if !slices.Contains(known, strings.ToLower(strings.ReplaceAll(match[1]+match[2], "_", "-"))) {
					t.Errorf("%s names %s", path, match[0])
				}
			}
		}
	}
}

func TestEveryFieldOfTheSpecIsDocumented(t *testing.T) {
	var text string
	for _, page := range []string{"spec", "formats", "transforms", "debezium"} {
		text += read(t, "docs/"+page+".md")["../../docs/"+page+".md"]
	}
	code := strings.Join(regexp.MustCompile("(?s)```.*?```|`[^`]+`").FindAllString(text, -1), " ")
	types, seen := gjson.GetBytes(document.SpecSchema(), "$defs").Map(), map[string]bool{}
	var walk func(name string)
	walk = func(name string) {
		seen[name] = true
		for field := range types[name].Get("properties").Map() {
			if !regexp.MustCompile(`\b` + field + `\b`).MatchString(code) {
				t.Errorf("%s of %s is not", field, name)
			}
		}
		for _, ref := range regexp.MustCompile(`\$defs/(\w+)`).FindAllStringSubmatch(types[name].Raw, -1) {
			if !seen[ref[1]] {
				walk(ref[1])
			}
		}
	}
	for name, schema := range types {
		if schema.Get("properties.tables").Exists() {
			walk(name)
		}
	}
	if len(seen) < 5 {
		t.Errorf("only %v were looked at", seen)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	anchors := map[string]bool{}
	for path, text := range pages {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
			words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
			anchors[path+"#"+strings.ReplaceAll(words, " ", "-")] = true
		}
	}
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			lacksAnchor := link[2] != "" && !anchors[target+link[2]]
			if err != nil || lacksAnchor {
				t.Errorf("%s links to %s%s", path, link[1], link[2])
			}
		}
	}
}
