package mydb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// Ancestor is a table whose changes can cascade to another's rows, directly or through further tables.
type Ancestor struct {
	Table connectors.TableName `json:"table"`
	// OnDelete says that its deletes can. OnUpdate names the columns whose updates can.
	OnDelete bool     `json:"onDelete,omitempty"`
	OnUpdate []string `json:"onUpdate,omitempty"`
}

// CascadingKeys returns the foreign keys by which the server changes a table's rows.
func CascadingKeys(d statement.Definition) []statement.ForeignKey {
	return slices.DeleteFunc(slices.Clone(d.ForeignKeys), func(key statement.ForeignKey) bool {
		return key.OnDelete == statement.NoAction && key.OnUpdate == statement.NoAction
	})
}

// ReadAncestors finds all of a table's. It cannot look beyond one that the user may not read.
func ReadAncestors(ctx context.Context, conn *Conn, t *Table) ([]Ancestor, error) {
	var found ancestors
	for _, key := range t.ForeignKeys {
		found.add(key, key.OnDelete != statement.NoAction, key.OnUpdate != statement.NoAction)
	}
	definitions := map[connectors.TableName]statement.Definition{t.Name: t.Definition}
	for len(found.unexplored) > 0 {
		ancestor := found.list[found.unexplored[0]]
		found.unexplored = found.unexplored[1:]
		definition, isRead := definitions[ancestor.Table]
		if !isRead {
			var err error
			definition, err = ReadDefinition(ctx, conn, ancestor.Table)
			if err != nil && !IsDenied(err) && !errors.Is(err, ErrNoTable) {
				return nil, err
			}
			definitions[ancestor.Table] = definition
		}
		found.explore(ancestor, definition)
	}
	return found.list, nil
}

// maxAncestors bounds the search. InnoDB itself follows a cascade through at most 15 tables.
const maxAncestors = 1000

type ancestors struct {
	list []Ancestor
	// unexplored indexes those that have gained something since their own foreign keys were looked at.
	unexplored []int
}

// explore adds the tables whose changes can cause those changes of an ancestor that cascade further.
func (a *ancestors) explore(ancestor Ancestor, definition statement.Definition) {
	for _, key := range definition.ForeignKeys {
		setsReferenced := slices.ContainsFunc(key.Columns, ancestor.CascadesUpdateOf)
		deletes := key.OnDelete == statement.Cascade && ancestor.OnDelete
		setsNull := key.OnDelete == statement.SetNull && setsReferenced
		a.add(key, deletes || setsNull, key.OnUpdate != statement.NoAction && setsReferenced)
	}
}

// CascadesUpdateOf reports whether OnUpdate has a column.
func (a Ancestor) CascadesUpdateOf(column string) bool {
	return slices.ContainsFunc(a.OnUpdate, func(name string) bool { return strings.EqualFold(name, column) })
}

func (a *ancestors) add(key statement.ForeignKey, onDelete, onUpdate bool) {
	if !onDelete && !onUpdate || len(a.list) >= maxAncestors {
		return
	}
	i := slices.IndexFunc(a.list, func(known Ancestor) bool { return known.Table == key.Parent })
	if i < 0 {
		i = len(a.list)
		a.list = append(a.list, Ancestor{Table: key.Parent})
	}
	parent := &a.list[i]
	hasGained := onDelete && !parent.OnDelete
	parent.OnDelete = parent.OnDelete || onDelete
	for _, column := range key.ParentColumns {
		if onUpdate && !parent.CascadesUpdateOf(column) {
			parent.OnUpdate = append(parent.OnUpdate, column)
			hasGained = true
		}
	}
	if hasGained {
		a.unexplored = append(a.unexplored, i)
	}
}
