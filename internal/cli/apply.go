package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// The kinds of document.
const (
	kindPlan      = "plan"
	kindTenant    = "tenant"
	kindConnector = "connector"
)

// outcome is what apply has done about one document, or would do in a dry run.
type outcome struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Tenant  string   `json:"tenant,omitempty"`
	Action  effect   `json:"action"`
	Changes []string `json:"changes,omitempty"`
	// Tables and Checks come from a connector's preflight.
	Tables []connectors.PlannedTable `json:"tables,omitempty"`
	Checks connectors.Checks         `json:"checks,omitempty"`
	// Created is a new tenant. It has its secrets only on a terminal.
	Created *tenants.Tenant `json:"created,omitempty"`
	// Status is a connector's status after --wait.
	Status *connectors.Status `json:"status,omitempty"`
}

type effect string

const (
	created   effect = "created"
	changed   effect = "changed"
	unchanged effect = "unchanged"
)

var effectMarks = map[effect]string{created: "+", changed: "~", unchanged: "="}

// applyCommand makes plans, tenants and connectors match their documents. It stops at the first that fails.
type applyCommand struct {
	env         *environment
	wait        waitFlags
	files       []string
	dryRun, yes bool
	secretsFile string

	// plans has the plans in the files. A tenant's document may refer to one that a dry run has not saved.
	plans    map[string]tenants.Plan
	outcomes []outcome
}

func newApplyCommand(env *environment) *cobra.Command {
	a := &applyCommand{env: env, plans: map[string]tenants.Plan{}, outcomes: []outcome{}}
	cmd := env.command(a.run, "apply", "Create or change the connectors, tenants and plans that files describe",
		"headgate apply -f shop.yaml --dry-run",
		"headgate apply -f shop.yaml --wait",
		"headgate apply -f tenants.yaml -f connectors.yaml")
	cmd.Long = cmd.Short + ".\n\nApplying a file again changes nothing, and nothing is deleted for being left out of " +
		"one. ${NAME} in a text stands for an environment variable."
	flags := cmd.Flags()
	flags.StringArrayVarP(&a.files, "file", "f", nil,
		"a file of YAML or JSON, which may have several documents; - for standard input")
	flags.BoolVar(&a.dryRun, "dry-run", false, "show what would change and what would be snapshotted, and change nothing")
	flags.StringVar(&a.secretsFile, "secrets-file", "",
		"append each new tenant to this file, with its secrets, as a line of JSON; otherwise only a terminal shows them")
	requireFileFlag(cmd)
	addYesFlag(cmd, &a.yes)
	a.wait.addTo(cmd)
	return cmd
}

func (a *applyCommand) run(ctx context.Context, _ []string) error {
	documents, err := a.readDocuments()
	if err != nil {
		return err
	}
	applyErr := a.applyAll(ctx, documents)
	// The outcomes are shown even after a failure, because a new tenant's secrets cannot be read again.
	showErr := show(a.env.console, a.outcomes, func() {})
	return cmp.Or(showErr, applyErr)
}

// readDocuments returns plans, then tenants, then connectors, since each may need those before it.
// Its error lists the faults of all the files.
func (a *applyCommand) readDocuments() ([]fileDocument, error) {
	var all []fileDocument
	var failures []error
	seen := map[string]bool{}
	for _, file := range a.files {
		documents, err := ReadFile(file, a.env.console.in, document.Read)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, doc := range documents {
			fault := doc.Validate()
			if seen[doc.String()] {
				fault = field.Invalid("name", "there is another document for %s", doc)
			}
			seen[doc.String()] = true
			all = append(all, fileDocument{doc, file})
			failures = append(failures, InFile(file, doc.Locate(fault)))
		}
	}
	slices.SortStableFunc(all, func(a, b fileDocument) int { return cmp.Compare(applyOrder(a.doc), applyOrder(b.doc)) })
	return all, errors.Join(failures...)
}

func applyOrder(doc document.Document) int {
	switch {
	case doc.Plan != nil:
		return 0
	case doc.Tenant != nil:
		return 1
	default:
		return 2
	}
}

func (a *applyCommand) applyAll(ctx context.Context, documents []fileDocument) error {
	for _, d := range documents {
		if err := a.apply(ctx, d.doc); err != nil {
			return d.locate(err)
		}
	}
	if a.wait.enabled && !a.dryRun {
		if err := withTimeout(ctx, a.wait.timeout, a.awaitAll); err != nil {
			return err
		}
	}
	// A dry run goes on past failed checks, so that it shows them all.
	if slices.ContainsFunc(a.outcomes, func(o outcome) bool { return len(o.Checks.Failed()) > 0 }) {
		return errFailedChecks
	}
	return nil
}

func (a *applyCommand) apply(ctx context.Context, doc document.Document) error {
	var o outcome
	var err error
	switch {
	case doc.Plan != nil:
		o, err = a.applyPlan(ctx, doc.Plan.Plan)
	case doc.Tenant != nil:
		o, err = a.applyTenant(ctx, *doc.Tenant)
	default:
		o, err = a.applyConnector(ctx, doc.Connector)
	}
	// A tenant that was created is recorded even if a later step failed, for the sake of its secrets.
	if err == nil || o.Created != nil {
		a.record(o)
	}
	return err
}

func (a *applyCommand) record(o outcome) {
	switch {
	case o.Action == created:
	case len(o.Changes) > 0:
		o.Action = changed
	default:
		o.Action = unchanged
	}
	a.outcomes = append(a.outcomes, o)
	if a.env.console.forPeople() {
		o.print(a.env.console.out, a.dryRun)
	}
}

func (o outcome) print(out printer, dryRun bool) {
	action := string(o.Action)
	if dryRun && o.Action != unchanged {
		action = "would be " + action
	}
	name := strings.TrimPrefix(o.Tenant+"/"+o.Name, "/")
	out.marked(effectMarks[o.Action], "%s %s %s", o.Kind, name, action)
	for _, change := range o.Changes {
		out.printf("    %s\n", change)
	}
	for _, table := range o.Tables {
		if table.Action == connectors.WillCopy {
			rows := english.PluralWord(int(table.Rows), "row", "")
			out.printf("    %s: about %s %s to copy to %s\n", table.Table, count(table.Rows), rows, table.Topic)
		} else if table.Action != connectors.WillKeep {
			out.printf("    %s: %s\n", table.Table, table.Action.Describe())
		}
	}
	out.checks(o.Checks)
	if o.Created != nil && o.Created.APIKey != "" {
		printSecrets(out, *o.Created)
	}
}

func (a *applyCommand) applyConnector(ctx context.Context, c *document.Connector) (outcome, error) {
	tenant, err := a.env.tenantOfDocument(ctx, c)
	if err != nil {
		return outcome{}, err
	}
	o := outcome{Kind: kindConnector, Name: c.Name, Tenant: tenant}
	if a.dryRun && a.createsTenant(tenant) {
		o.Action = created
		o.Checks.Warn("tenant", "", "Its source can be checked only once its tenant exists.")
		return o, nil
	}
	forecast, existing, err := runPreflight(ctx, a.env.api, tenant, c.Spec)
	if err != nil {
		return outcome{}, err
	}
	if existing == nil {
		o.Action = created
	} else if len(forecast.Changes) == 0 {
		return o, nil
	}
	if !a.dryRun && !forecast.OK {
		failure := fmt.Errorf("the preflight of %s/%s has failed:%s", tenant, c.Name, forecast.Checks.Failed().Lines())
		return outcome{}, &ExitError{Failed, failure}
	}
	o.Changes = forecast.Changes
	o.Tables = forecast.Tables
	o.Checks = slices.DeleteFunc(forecast.Checks, func(check connectors.Check) bool {
		return check.Status == connectors.Pass
	})
	if a.dryRun {
		return o, nil
	}
	if existing == nil {
		_, err = a.env.api.CreateConnector(ctx, tenant, c.Spec)
	} else {
		_, err = a.env.api.IfMatch(existing.ETag).ChangeConnector(ctx, tenant, c.Spec)
	}
	return o, err
}

func (a *applyCommand) createsTenant(name string) bool {
	return slices.ContainsFunc(a.outcomes, func(o outcome) bool {
		return o.Kind == kindTenant && o.Name == name && o.Action == created
	})
}

// awaitAll waits for the tenants and then the connectors, and adds each connector's last status to its outcome.
func (a *applyCommand) awaitAll(ctx context.Context) error {
	var refs []connectorRef
	var awaited []*outcome
	for i, o := range a.outcomes {
		switch o.Kind {
		case kindTenant:
			if err := awaitTenant(ctx, a.env, 0, cmp.Or(o.Created, &tenants.Tenant{Name: o.Name})); err != nil {
				return err
			}
		case kindConnector:
			refs = append(refs, connectorRef{o.Tenant, o.Name})
			awaited = append(awaited, &a.outcomes[i])
		}
	}
	latest, err := awaitConnectors(ctx, a.env, 0, connectors.Streaming, refs...)
	for i := range latest {
		awaited[i].Status = &latest[i].Status
	}
	if err != nil || !a.env.console.forPeople() {
		return err
	}
	for i, connector := range latest {
		line := fmt.Sprintf("%s is %s. %s", refs[i], connector.Status.State, connector.Status.Reason)
		a.env.console.out.marked("✓", "%s", strings.TrimSpace(line))
	}
	return nil
}
