package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// draft is the spec that the wizard's form describes.
//
// The server stores nothing between the wizard's steps. Every step posts the whole form, and the draft is read from it
// again. The fields that hold secrets stay in the browser, so no answer ever contains one.
type draft struct {
	connectors.Spec
	// editing says that the draft is to replace the spec of the connector that has its name.
	editing bool
	// known is Tables, plus the entries that are unticked but would get their rules back if they were ticked again.
	known []connectors.TableEntry
	// picked is Tables as the form has them, before planDraft leaves any row filters to the publication.
	picked []connectors.TableEntry
	// held has, by table, the new columns that the connector holds back.
	held map[string][]string
}

// readDraft reads the steps that have been shown so far. When a connector is edited, the rest comes from its spec.
func readDraft(r *request) (draft, error) {
	var d draft
	var err error
	if name := r.text("connector"); name != "" {
		d, err = draftOfConnector(r, name)
	} else {
		d, err = readNewDraft(r)
	}
	if err != nil {
		return draft{}, err
	}

	d.Source.URL = connectionURL(r.text("source.url"), r.http.Form.Get("password"))
	d.Source.TLS = connectors.TLS{
		CA:   keepSpacing(d.Source.TLS.CA, r.text("source.tls.ca")),
		Cert: keepSpacing(d.Source.TLS.Cert, r.text("source.tls.cert")),
		Key:  r.text("source.tls.key"),
	}
	if !r.checked("entries") { // The table picker has not been shown yet.
		return d, nil
	}
	picked, err := readSelection(d.Syntax(), r.http.Form, d.ExcludeTables)
	if err != nil {
		return draft{}, err
	}
	d.Tables = picked.chosen
	d.ExcludeTables = picked.excluded
	d.known = picked.known
	d.picked = picked.chosen
	d.Cascades = readCascades(r, d)
	return d, nil
}

// readCascades reads the picker's choice about cascades that the source does not log.
func readCascades(r *request, d draft) string {
	switch {
	case r.checked("cascades") && d.Source.Kind() == connectors.MySQL:
		return connectors.RepairCascades
	case d.Cascades == connectors.RepairCascades: // The picker offers the choice to every spec that has made it.
		return ""
	default:
		return d.Cascades
	}
}

func draftOfConnector(r *request, name string) (draft, error) {
	c, err := r.service.Connectors.Get(r.ctx, r.caller, r.pathTo(name))
	if err != nil {
		return draft{}, err
	}
	d := draft{Spec: c.Spec, editing: true, known: c.Tables, held: map[string][]string{}}
	for _, held := range c.Status.HeldColumns {
		d.held[held.Table] = held.Columns
	}
	return d, nil
}

// readNewDraft reads the settings that the wizard offers only for a new connector.
func readNewDraft(r *request) (draft, error) {
	partitions, err := strconv.Atoi(cmp.Or(r.text("topics.partitions"), "1"))
	if err != nil {
		return draft{}, field.Invalid("topics.partitions", "give a whole number")
	}
	var d draft
	d.Name = r.text("name")
	d.Source.Publication = cmp.Or(r.text("source.publication"), r.text("publication"))
	d.Topics.Partitions = partitions
	d.Topics.Compact = r.checked("topics.compact")
	d.Snapshot.Mode = connectors.SnapshotInitial
	if r.text("snapshot.mode") == string(connectors.SnapshotNever) {
		d.Snapshot.Mode = connectors.SnapshotNever
	}
	return d, nil
}

// fingerprint changes with whatever the steps before the review say, apart from secrets.
// The review holds it, so that what is saved is what was reviewed.
func (d draft) fingerprint() string {
	earlier := connectors.Spec{
		Source: d.Source.Redacted(), Tables: d.picked, ExcludeTables: d.ExcludeTables, Cascades: d.Cascades,
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonText(earlier))))
}

func (d draft) catalogRequest(columnsOf ...string) connectors.CatalogRequest {
	return connectors.CatalogRequest{Source: d.Source, Connector: either(d.editing, d.Name, ""), ColumnsOf: columnsOf}
}

// keepSpacing returns the old text if the posted one differs only in white space, which forms do not preserve.
func keepSpacing(old, posted string) string {
	if slices.Equal(strings.Fields(old), strings.Fields(posted)) {
		return old
	}
	return posted
}
