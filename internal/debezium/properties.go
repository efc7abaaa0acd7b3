package debezium

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// get returns a property's value, or "" if it is absent, and marks it as honoured.
func (c *converter) get(name string) string {
	name = c.given(name)
	value, set := c.config[name]
	if _, judged := c.judged[name]; set && !judged {
		c.judged[name] = Finding{Property: name, Verdict: Honoured}
	}
	return strings.TrimSpace(value)
}

// need is get that refuses an empty value.
func (c *converter) need(name string) string {
	value := c.get(name)
	if value == "" {
		c.refuse(name, "give it a value")
	}
	return value
}

func (c *converter) refuse(name, format string, args ...any) {
	name = c.given(name)
	c.judged[name] = Finding{name, Refused, fmt.Sprintf(format, args...)}
}

func (c *converter) refused(name string) bool { return c.judged[c.given(name)].Verdict == Refused }

// remark adds to the finding of a property that is honoured.
func (c *converter) remark(name, note string) {
	if c.judged[name].Verdict == Honoured {
		c.judged[name] = Finding{name, Honoured, note}
	}
}

// choice returns a property's value, and refuses one that is not among the choices. The first is the default.
func (c *converter) choice(name string, choices ...string) string {
	value := cmp.Or(strings.ToLower(c.get(name)), choices[0])
	if !slices.Contains(choices, value) {
		c.refuse(name, "choose one of %s", strings.Join(choices, ", "))
		return choices[0]
	}
	return value
}

func (c *converter) flag(name string, byDefault bool) bool {
	return c.choice(name, strconv.FormatBool(byDefault), strconv.FormatBool(!byDefault)) == "true"
}

func (c *converter) number(name string) int {
	n, err := strconv.ParseInt(cmp.Or(c.get(name), "0"), 10, 32)
	if err != nil {
		c.refuse(name, "give a whole number")
	}
	return int(n)
}

// listEntry matches an entry of a list. A comma between braces or after a backslash is part of an expression.
var listEntry = regexp.MustCompile(`(?:\{[\d,]*\}|\\.|[^,])+`)

func (c *converter) list(name string) (entries []string) {
	for _, entry := range listEntry.FindAllString(c.get(name), -1) {
		entry = strings.TrimSpace(entry)
		if entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
