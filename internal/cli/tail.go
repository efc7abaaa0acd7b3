package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
)

type tailCommand struct {
	env         *environment
	last, count int
}

func newTailCommand(env *environment) *cobra.Command {
	t := &tailCommand{env: env}
	cmd := env.command(env.withConnector(t.run), "tail CONNECTOR [TABLE...]",
		"Follow a connector's records; with -o json, as one JSON object a line",
		"headgate tail shop",
		"headgate tail shop public.orders --last 0 -n 1 -o json")
	cmd.Flags().IntVar(&t.last, "last", 10, "begin with this many of the existing records, up to 100")
	cmd.Flags().IntVarP(&t.count, "count", "n", 0, "exit after this many records")
	return cmd
}

func (t *tailCommand) run(ctx context.Context, ref connectorRef, tables []string) error {
	events, err := t.env.api.Events(ctx, ref.tenant, ref.name, connectors.Tail{Tables: tables, Last: t.last})
	if err != nil {
		return err
	}
	t.env.console.errOut.printf("Following %s. Ctrl-C stops.\n", ref)
	printed := 0
	for event, err := range events {
		if err == nil {
			err = printEvent(t.env.console, event)
		}
		if ctx.Err() != nil { // Ctrl-C is the normal way to end.
			return nil
		}
		if err != nil {
			return err
		}
		printed++
		if printed == t.count {
			break
		}
	}
	return nil
}

func printEvent(console *console, event connectors.Event) error {
	switch console.format {
	case formatJSON:
		return json.NewEncoder(console.out).Encode(event)
	case formatYAML:
		console.out.printf("---\n")
		return document.WriteYAML(console.out, event)
	}
	change := event.Change()
	onlyChanged := change.Op == connectors.Updated && change.HasBefore
	var values []string
	for _, column := range change.Columns {
		if column.Changed() {
			values = append(values, fmt.Sprintf("%s: %s → %s", column.Name, column.Before, column.After))
		} else if !onlyChanged {
			values = append(values, column.Name+": "+cmp.Or(column.After, column.Before))
		}
	}
	// Unless the whole row is shown, its key says which row it is.
	if len(values) < len(change.Columns) || change.Op == connectors.Tombstone {
		values = slices.Insert(values, 0, connectors.Payload(event.Key).Raw)
	}
	clock := event.Time.Local().Format(time.TimeOnly)
	console.out.printf("%s  %-9s  %s  %s\n", clock, change.Op, change.Table, strings.Join(values, "  "))
	return nil
}
