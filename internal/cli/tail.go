package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
)

func (s *session) tailCommand() *cobra.Command {
	var request connectors.Tail
	var most int
	cmd := s.command("tail CONNECTOR [TABLE...]", "Follow a connector's records; with -o json, as one JSON object a line",
		"headgate tail shop\nheadgate tail shop public.orders --last 0 -n 1 -o json", s.ofConnector(func(at path, tables []string) error {
			request.Tables = tables
			events, err := s.api.Events(s.ctx, at.tenant, at.name, request)
			if err != nil {
				return err
			}
			s.errOut.printf("Following %s. Ctrl-C stops.\n", at)
			for event, err := range events {
				if err == nil {
					err = s.printEvent(event)
				}
				if most--; s.ctx.Err() != nil {
					return nil
				} else if err != nil || most == 0 {
					return err
				}
			}
			return nil
		}))
	cmd.Flags().IntVar(&request.Last, "last", 10, "begin with this many of the records that are there already, up to 100")
	cmd.Flags().IntVarP(&most, "count", "n", 0, "end after this many records")
	return cmd
}

func (s *session) printEvent(event connectors.Event) error {
	switch s.format {
	case "json":
		return json.NewEncoder(s.out).Encode(event)
	case "yaml":
		s.out.printf("---\n")
		return document.WriteYAML(s.out, event)
	}
	change := event.Change()
	var values []string
	for _, column := range change.Columns {
		switch {
		case column.Changed():
			values = append(values, fmt.Sprintf("%s: %s → %s", column.Name, column.Before, column.After))
		case change.Op != connectors.Updated || !change.HasBefore:
			values = append(values, column.Name+": "+cmp.Or(column.After, column.Before))
		}
	}
	if len(values) < len(change.Columns) || change.Op == connectors.Tombstone {
		values = slices.Insert(values, 0, connectors.Payload(event.Key).Raw)
	}
	s.out.printf("%s  %-9s  %s  %s\n", event.Time.Local().Format(time.TimeOnly), change.Op, change.Table, strings.Join(values, "  "))
	return nil
}
