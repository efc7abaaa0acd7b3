package cli

import (
	"cmp"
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

// outcome is what apply has done, or would do, about one document.
type outcome struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Tenant  string   `json:"tenant,omitempty"`
	Action  verb     `json:"action"`
	Changes []string `json:"changes,omitempty"`
	// Tables and Checks are the preflight's. Created is a new tenant, with its secrets only on a terminal.
	// Status is a connector's after any wait.
	Tables  []connectors.PlannedTable `json:"tables,omitempty"`
	Checks  connectors.Checks         `json:"checks,omitempty"`
	Created *tenants.Tenant           `json:"created,omitempty"`
	Status  *connectors.Status        `json:"status,omitempty"`
}

type verb string

const (
	created   verb = "created"
	changed   verb = "changed"
	unchanged verb = "unchanged"
)

// applier is one run of apply.
type applier struct {
	*session
	dry, yes    bool
	secretsFile string
	// plans are those that the files have, which a dry run has not saved.
	plans    map[string]tenants.Plan
	outcomes []outcome
}

func (s *session) applyCommand() *cobra.Command {
	var files []string
	var wait waiting
	a := applier{session: s, plans: map[string]tenants.Plan{}}
	cmd := s.command("apply", "Make or change the connectors, tenants and plans that files describe",
		"headgate apply -f shop.yaml --dry-run\nheadgate apply -f shop.yaml --wait\nheadgate apply -f tenants.yaml -f connectors.yaml", func([]string) error {
			documents, err := a.read(files)
			if err != nil {
				return err
			}
			for _, d := range documents {
				if err = d.locate(a.apply(d)); err != nil {
					break
				}
			}
			if err == nil && wait.on && !a.dry {
				err = a.within(wait.timeout, a.awaitAll)
			}
			if err == nil && slices.ContainsFunc(a.outcomes, func(o outcome) bool { return len(o.Checks.Failed()) > 0 }) {
				err = errFailedChecks
			}
			// Even after a failure, since a new tenant's secrets are in it.
			return cmp.Or(show(s, append([]outcome{}, a.outcomes...), nil, func() {}), err)
		})
	cmd.Long = cmd.Short + ".\n\nApplying a file again changes nothing, and nothing is deleted for being left out of one. ${NAME} in a text stands for a variable."
	cmd.Flags().StringArrayVarP(&files, "file", "f", nil, "a file of YAML or JSON, which may have several documents; - for standard input")
	cmd.Flags().BoolVar(&a.dry, "dry-run", false, "show what would change and what would be copied, and change nothing")
	cmd.Flags().StringVar(&a.secretsFile, "secrets-file", "", "append each new tenant to this file, with its secrets, as a line of JSON; otherwise only a terminal shows them")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("file"), cmd.MarkFlagFilename("file", "yaml", "yml", "json")))
	return wait.addFlags(addYes(cmd, &a.yes))
}

// read returns plans, then tenants, then connectors. Nothing is applied unless all of them can be read.
func (a *applier) read(files []string) (all []source, err error) {
	seen := map[string]bool{}
	for _, file := range files {
		documents, failure := ReadFile(file, a.in, document.Read)
		if err = errors.Join(err, failure); failure != nil {
			continue
		}
		for _, d := range documents {
			fault := d.Validate()
			if seen[d.String()] {
				fault = field.Invalid("name", "there is another document for %s", d)
			}
			seen[d.String()], all, err = true, append(all, source{d, file}), errors.Join(err, InFile(file, d.Locate(fault)))
		}
	}
	rank := func(d source) int { return slices.Index([]bool{d.Plan != nil, d.Tenant != nil, true}, true) }
	slices.SortStableFunc(all, func(a, b source) int { return cmp.Compare(rank(a), rank(b)) })
	return all, err
}

func (a *applier) apply(d source) (err error) {
	var o outcome
	switch {
	case d.Plan != nil:
		o, err = a.applyPlan(d.Plan.Plan)
	case d.Tenant != nil:
		o, err = a.applyTenant(*d.Tenant)
	default:
		o, err = a.applyConnector(d.Connector)
	}
	if err != nil && o.Created == nil { // whose secrets are shown only now
		return err
	}
	if o.Action == "" && len(o.Changes) > 0 {
		o.Action = changed
	}
	if o.Action = cmp.Or(o.Action, unchanged); a.format == "table" {
		a.print(o)
	}
	a.outcomes = append(a.outcomes, o)
	return err
}

func (a *applier) print(o outcome) {
	words := string(o.Action)
	if a.dry && o.Action != unchanged {
		words = "would be " + words
	}
	a.out.marked(map[verb]string{created: "+", changed: "~", unchanged: "="}[o.Action], "%s %s %s", o.Kind, strings.TrimPrefix(o.Tenant+"/"+o.Name, "/"), words)
	for _, change := range o.Changes {
		a.out.printf("    %s\n", change)
	}
	for _, table := range o.Tables {
		if table.Action == connectors.WillCopy {
			a.out.printf("    %s: about %s %s to copy to %s\n", table.Table, count(table.Rows), english.PluralWord(int(table.Rows), "row", ""), table.Topic)
		} else if table.Action != connectors.WillKeep {
			a.out.printf("    %s: %s\n", table.Table, table.Action.Describe())
		}
	}
	a.out.checks(o.Checks)
	if o.Created != nil && o.Created.APIKey != "" {
		a.printSecrets(*o.Created)
	}
}

func (a *applier) applyConnector(c *document.Connector) (o outcome, err error) {
	o = outcome{Kind: "connector", Name: c.Name}
	if o.Tenant, err = a.tenantOf(c); err != nil {
		return o, err
	}
	if a.dry && slices.ContainsFunc(a.outcomes, func(t outcome) bool { return t.Kind == "tenant" && t.Name == o.Tenant && t.Action == created }) {
		o.Action = created
		o.Checks.Warn("tenant", "", "Its source can be checked only once its tenant exists.")
		return o, nil
	}
	plan, existing, err := a.plan(o.Tenant, c.Spec)
	exists := existing != nil
	o.Changes = plan.Changes
	if !exists {
		o.Action = created
	}
	switch {
	case err != nil || exists && len(plan.Changes) == 0:
		return o, err
	case !a.dry && !plan.OK:
		return o, &ExitError{No, fmt.Errorf("the preflight of %s has failed:%s", path{o.Tenant, c.Name}, plan.Checks.Failed().Lines())}
	}
	o.Tables, o.Checks = plan.Tables, slices.DeleteFunc(plan.Checks, func(check connectors.Check) bool { return check.Status == connectors.Pass })
	switch {
	case a.dry:
	case exists:
		_, err = a.api.IfMatch(existing.ETag).ChangeConnector(a.ctx, o.Tenant, c.Spec)
	default:
		_, err = a.api.CreateConnector(a.ctx, o.Tenant, c.Spec)
	}
	return o, err
}

func (a *applier) awaitAll() error {
	var paths []path
	for _, o := range a.outcomes {
		switch o.Kind {
		case "connector":
			paths = append(paths, path{o.Tenant, o.Name})
		case "tenant":
			if err := a.awaitTenant(0, cmp.Or(o.Created, &tenants.Tenant{Name: o.Name})); err != nil {
				return err
			}
		}
	}
	reached, err := a.await(0, connectors.Streaming, paths...)
	for i, c := range reached {
		a.outcomes[len(a.outcomes)-len(reached)+i].Status = &c.Status
		if err == nil && a.format == "table" {
			a.out.marked("✓", "%s", strings.TrimSpace(fmt.Sprintf("%s is %s. %s", paths[i], c.Status.State, c.Status.Reason)))
		}
	}
	return err
}
