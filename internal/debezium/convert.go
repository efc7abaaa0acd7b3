// Package debezium turns the config of Debezium's PostgreSQL, MySQL or MariaDB connector into a spec. It does no I/O.
//
// Every property is honoured, accepted as having no bearing, or refused with a workaround.
package debezium

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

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

// Conversion is the spec that a config stands for, with a finding for each of its properties.
type Conversion struct {
	Class Class
	// Spec makes its own slot and publication, until TakeOver says otherwise.
	Spec     connectors.Spec
	Findings []Finding
	// Slot and Publication are those that Debezium would use. Only PostgreSQL has them.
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

// MakePublication has the spec make its own publication. The preflight then checks that it sends no more than
// Debezium's does.
func (c *Conversion) MakePublication() {
	c.Spec.Source.Publication = ""
	c.Spec.Source.DebeziumPublication = c.Publication
}

// TakeOver has the spec go on from Debezium's slot or offset, with no snapshot.
func (c *Conversion) TakeOver(offset *connectors.Offset) {
	c.UsePublication()
	c.Spec.Source.Slot = c.Slot
	c.Spec.Source.Offset = offset
	if c.Spec.Snapshot.Mode != connectors.SnapshotOnly {
		c.Spec.Snapshot.Mode = connectors.SnapshotNever
	}
}

// converter turns one config into a spec.
//
// Reading a property marks it as honoured, until something refuses it. Whatever has not been read by the end gets its
// verdict from the Catalog, so no property can be ignored silently.
type converter struct {
	Conversion
	config Config
	judged map[string]Finding
	// selects reports whether the config's lists select a table.
	selects func(connectors.TableName) bool
	// entries gives the index in Spec.Tables of each name there.
	entries map[string]int
}

// mostProperties is several times what any real config has, and bounds the work of judging them.
const mostProperties = 500

// Convert turns a config into a spec. Where the config names no converter, it assumes Kafka Connect's usual one, which
// writes JSON with schemas.
func Convert(config Config) Conversion {
	if len(config) > mostProperties {
		note := fmt.Sprintf("the config has %d properties, and at most %d are read", len(config), mostProperties)
		return Conversion{Findings: []Finding{{"name", Refused, note}}}
	}
	c := &converter{config: config, judged: map[string]Finding{}, entries: map[string]int{}}
	c.Class = config.Class()
	c.checkOldNames()
	c.Spec.Name = Name(c.need("name"))
	if _, known := ParseClass(c.need("connector.class")); !known && !c.refused("connector.class") {
		c.refuse("connector.class", "choose %s", ClassChoices)
	}
	c.readSource()
	c.readBehaviour()
	c.readFormat()
	c.readTopics()
	c.readTables()
	c.readTransforms()
	c.judgeRest()
	c.refuseEmptyRules()
	for _, name := range slices.Sorted(maps.Keys(c.judged)) {
		c.Findings = append(c.Findings, c.judged[name])
	}
	c.validateSpec()
	return c.Conversion
}

// judgeRest gives a verdict to each property that has not been read, and refuses values that no property may have.
func (c *converter) judgeRest() {
	for name, value := range c.config {
		finding, judged := c.judged[name]
		switch {
		case strings.ContainsRune(name+value, 0):
			c.refuse(name, "remove the NUL character")
		case !judged:
			c.judged[name] = c.Class.judge(name, strings.TrimSpace(value))
		case finding.Verdict == Honoured && providerReference.MatchString(value):
			c.refuse(name, "Headgate has no config providers: give the value itself")
		}
	}
}

// validateSpec adds a finding if the spec is invalid although no property has been refused.
func (c *converter) validateSpec() {
	if c.Err() != nil {
		return
	}
	spec := c.Spec.WithDefaults()
	// A certificate cannot be checked without its key, which the existing connector has if it is hidden here.
	if spec.Source.TLS.Key == "" && c.config["database.sslkey"] == Hidden {
		spec.Source.TLS.Cert = ""
	}
	if faults, ok := errors.AsType[field.Errors](spec.Validate()); ok {
		note := "the spec that these properties make is at fault: " + faults.Error()
		c.Findings = append(c.Findings, Finding{"name", Refused, note})
	}
}

var (
	providerReference = regexp.MustCompile(`\$\{[\w-]+:[^}]*\}`)
	illegalInName     = regexp.MustCompile(`[^a-z0-9]+`)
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
