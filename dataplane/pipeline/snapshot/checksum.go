package snapshot

import (
	"context"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// Checksum covers a table's identity, the names and types of the columns that are sent, and the source's text of
// their values, in any order of rows. Checkpoints store it, so it must never change.
func Checksum(ctx context.Context, view source.View, t *checkpoint.Table) (string, error) {
	projection := transform.NewProjection(t.Rules(nil), view.Shape())
	var rows, sum uint64
	var text []byte
	err := view.Read(ctx, source.Selection{Needs: projection.Needs, AnyOrder: true}, func(change *event.Change) error {
		text = text[:0]
		for i, value := range change.After {
			if projection.Needs(i) {
				text = append(text, value.Raw...)
				text = strconv.AppendBool(text, value.Form == event.Null)
				text = append(text, 0)
			}
		}
		rows++
		sum += xxhash.Sum64(text)
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("take checksum: %w", err)
	}

	shape := fmt.Appendf(nil, "%q", t.Identity)
	for _, column := range projection.Table.Columns {
		shape = fmt.Appendf(shape, "%q %q", column.Name, column.Type)
	}
	return fmt.Sprintf("%d %x %x", rows, sum, xxhash.Sum64(shape)), nil
}
