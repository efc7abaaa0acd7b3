package pipeline

import (
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// withAnnouncedTypeNames returns a shape whose types, where they are the same, have the names that were last announced.
//
// The source does not describe a table again when one of its types is renamed. So the stream's shape
// can have an older name than a survey of the catalog has announced, and only surveys announce such a change.
func withAnnouncedTypeNames(shape *event.Table, announced []column) *event.Table {
	renamed := *shape
	renamed.Columns = slices.Clone(shape.Columns)
	for i, now := range shape.Columns {
		at := slices.IndexFunc(announced, func(c column) bool { return c.ID == now.ID && c.TypeID == now.TypeID })
		if at >= 0 && now.TypeID != "" {
			renamed.Columns[i].Type = announced[at].Type
		}
	}
	return &renamed
}
