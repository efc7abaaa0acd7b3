package cli

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
)

type verifyCommand struct {
	env     *environment
	repair  bool
	timeout time.Duration
}

func newVerifyCommand(env *environment) *cobra.Command {
	v := &verifyCommand{env: env}
	cmd := env.command(env.withConnector(v.run), "verify CONNECTOR [TABLE...]",
		"Compare topics with their tables, and exit with 1 if they differ",
		"headgate verify shop",
		"headgate verify shop public.orders --repair")
	cmd.Flags().BoolVar(&v.repair, "repair", false, "send the records that correct what differs")
	addTimeoutFlag(cmd, &v.timeout)
	return cmd
}

func (v *verifyCommand) run(ctx context.Context, ref connectorRef, tables []string) error {
	request := connectors.VerificationRequest{Tables: tables, Repair: v.repair}
	started, err := v.env.api.Verify(ctx, ref.tenant, ref.name, request)
	if err != nil {
		return err
	}
	result, err := v.await(ctx, ref, started.ID)
	if err != nil {
		return err
	}
	if err := showVerification(v.env.console, result); err != nil {
		return err
	}
	switch result.State {
	case connectors.Different:
		return &ExitError{Failed, errors.New("the topics differ from their tables: --repair sends the corrections")}
	case connectors.Inconclusive:
		return &ExitError{NoAnswer, errors.New("no difference was found, but not everything could be compared")}
	default:
		return nil
	}
}

// await waits for a verification's result. Meanwhile it reports each state of the connector that holds it up.
func (v *verifyCommand) await(ctx context.Context, ref connectorRef, id string) (connectors.Verification, error) {
	var result connectors.Verification
	var reported connectors.State
	err := poll(ctx, v.timeout, func(ctx context.Context) (done bool, err error) {
		result, err = v.env.api.Verification(ctx, ref.tenant, ref.name, id)
		if err != nil {
			return false, err
		}
		if result.State != connectors.Pending {
			return true, nil
		}
		connector, err := v.env.api.Connector(ctx, ref.tenant, ref.name)
		if err != nil {
			return false, err
		}
		status := connector.Status
		if status.State != reported && status.State != connectors.Streaming {
			reported = status.State
			v.env.console.errOut.printf("The verification waits while %s is %s. %s\n", ref, status.State, status.Reason)
		}
		return false, nil
	})
	return result, err
}

var verifiedTableList = listing[connectors.TableVerification]{
	header: []string{"TABLE", "STATE", "ROWS", "MISSING", "EXTRA", "DIFFERENT", "NOTE"},
	empty:  "The verification has not finished yet.",
	row: func(t connectors.TableVerification) []string {
		return []string{t.Table, string(t.State), count(t.Rows), count(t.Missing), count(t.Extra), count(t.Different), t.Note}
	},
}

func showVerification(console *console, v connectors.Verification) error {
	const maxKeys = 10 // This is for each table and kind of difference.
	printKeys := func(mark, table string, keys []json.RawMessage, difference string) {
		for _, key := range keys[:min(len(keys), maxKeys)] {
			console.out.marked(mark, "%s %s %s", table, key, difference)
		}
	}
	return show(console, v, func() {
		if v.Note != "" {
			console.out.marked("!", "%s", v.Note)
			return
		}
		verifiedTableList.print(console, v.Tables)
		for _, t := range v.Tables {
			printKeys("-", t.Table, t.MissingKeys, "is missing from the topic")
			printKeys("+", t.Table, t.ExtraKeys, "is only in the topic")
			printKeys("~", t.Table, t.DifferentKeys, "differs")
		}
	})
}
