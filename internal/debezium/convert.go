// Package debezium turns the config of Debezium's PostgreSQL connector into a spec. It does no I/O.
//
// Every property is honoured, accepted as having no bearing, or refused with the way round.
package debezium

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// Class is the one connector.class that there is.
const Class = "io.debezium.connector.postgresql.PostgresConnector"

// IsClass reports whether a name is Class, or one of Kafka Connect's aliases for it.
func IsClass(name string) bool {
	return name == Class || name == "PostgresConnector" || name == "Postgres"
}

// Verdict is what becomes of a property.
type Verdict string

// The verdicts.
const (
	Honoured  Verdict = "honoured"
	NoBearing Verdict = "no bearing"
	Refused   Verdict = "refused"
)

// Finding is what has become of one property. Its note repeats no secret.
type Finding struct {
	Property string
	Verdict  Verdict
	Note     string
}

// Conversion is a config as a spec.
type Conversion struct {
	// Spec makes its own slot and publication, until TakeOver says otherwise.
	Spec     connectors.Spec
	Findings []Finding
	// Slot and Publication are those that Debezium would use.
	Slot, Publication string
	// NamesPublication says that the config has chosen that publication.
	NamesPublication bool
}

// Err returns the refusals as field.Errors, or nil.
func (c Conversion) Err() error {
	var faults field.Errors
	for _, finding := range c.Findings {
		if finding.Verdict == Refused {
			faults.Add(finding.Property, "%s", finding.Note)
		}
	}
	return faults.Err()
}

// UsePublication has the spec read Debezium's publication.
func (c *Conversion) UsePublication() {
	c.Spec.Source.Publication = c.Publication
	c.Spec.Source.DebeziumPublication = ""
}

// MakePublication has the spec make its own publication, which the preflight lets send no more than Debezium's.
func (c *Conversion) MakePublication() {
	c.Spec.Source.Publication = ""
	c.Spec.Source.DebeziumPublication = c.Publication
}

// TakeOver has the spec go on from Debezium's slot, with no copy.
func (c *Conversion) TakeOver(offset *connectors.Offset) {
	c.UsePublication()
	c.Spec.Source.Slot, c.Spec.Source.Offset = c.Slot, offset
	if c.Spec.Snapshot.Mode != connectors.SnapshotOnly {
		c.Spec.Snapshot.Mode = connectors.SnapshotNever
	}
}

// converter reads a config. A property that nothing has read by the end gets the verdict of the catalog.
type converter struct {
	Conversion
	config  Config
	judged  map[string]Finding
	selects func(connectors.TableName) bool
	// entries gives the index in Spec.Tables of each name there.
	entries map[string]int
}

// mostProperties is several times what any real config has, and bounds the work of judging them.
const mostProperties = 500

// Convert has the worker's converters be Kafka Connect's usual: JSON with schemas.
func Convert(config Config) Conversion {
	c := &converter{config: config, judged: map[string]Finding{}, entries: map[string]int{}}
	if len(config) > mostProperties {
		return Conversion{Findings: []Finding{{"name", Refused, fmt.Sprintf("the config has %d properties, and at most %d are read", len(config), mostProperties)}}}
	}
	c.checkOldNames()
	c.Spec.Name = Name(c.need("name"))
	if class := c.need("connector.class"); class != "" && !IsClass(class) {
		c.refuse("connector.class", "only %s is here", Class)
	}
	c.readSource()
	c.readBehaviour()
	c.readFormat()
	c.readTopics()
	c.readTables()
	c.readTransforms()
	for name, value := range config {
		switch _, judged := c.judged[name]; {
		case strings.ContainsRune(name+value, 0):
			c.refuse(name, "remove the NUL character")
		case !judged:
			c.judged[name] = judge(name, strings.TrimSpace(value))
		case c.judged[name].Verdict == Honoured && provided.MatchString(value):
			c.refuse(name, "Headgate has no config providers: give the value itself")
		}
	}
	c.refuseEmptyRules()
	for _, name := range slices.Sorted(maps.Keys(c.judged)) {
		c.Findings = append(c.Findings, c.judged[name])
	}
	shown := c.Spec.WithDefaults()
	if shown.Source.TLS.Key == "" && config["database.sslkey"] == Hidden {
		shown.Source.TLS.Cert = ""
	}
	if faults, ok := errors.AsType[field.Errors](shown.Validate()); ok && c.Err() == nil {
		c.Findings = append(c.Findings, Finding{"name", Refused, "the spec that these properties make is at fault: " + faults.Error()})
	}
	return c.Conversion
}

var (
	provided      = regexp.MustCompile(`\$\{[\w-]+:[^}]*\}`)
	illegalInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// Name returns the connector's name for one of Kafka Connect's, which can be any text.
func Name(name string) string {
	if tenants.CheckName(name) == nil && name != "check" {
		return name
	}
	plain := strings.Trim(illegalInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if tenants.CheckName(plain) == nil && plain != "check" {
		return plain
	}
	return fmt.Sprintf("c-%.28s-%08x", plain, crc32.ChecksumIEEE([]byte(name)))
}

// get honours a property, and returns "" if it is absent.
func (c *converter) get(name string) string {
	name = c.given(name)
	value, set := c.config[name]
	if _, judged := c.judged[name]; set && !judged {
		c.judged[name] = Finding{Property: name, Verdict: Honoured}
	}
	return strings.TrimSpace(value)
}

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

// choice returns one of the choices, of which the first is the default.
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

// listEntry is one of a list, in which a comma between braces or after a backslash is part of an expression.
var listEntry = regexp.MustCompile(`(?:\{[\d,]*\}|\\.|[^,])+`)

func (c *converter) list(name string) (entries []string) {
	for _, entry := range listEntry.FindAllString(c.get(name), -1) {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
