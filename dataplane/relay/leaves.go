package relay

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/internal/source"
)

// A leaf is a table that holds rows. PostgreSQL sends nothing when one that is a partition comes, goes or is truncated.

func findLeaf(traits source.Traits, oid uint32) (source.Leaf, bool) {
	i, found := slices.BinarySearchFunc(traits.Leaves, oid, func(leaf source.Leaf, oid uint32) int { return cmp.Compare(leaf.OID, oid) })
	if !found {
		return source.Leaf{}, false
	}
	return traits.Leaves[i], true
}

// precedes compares two recent transaction ids.
func precedes(a, b uint32) bool { return int32(a-b) < 0 }

func (t *table) noteFirstChange(leaf, xid uint32) {
	begun := map[uint32]uint32{leaf: xid}
	maps.Copy(begun, t.Begun)
	t.Begun, t.Blank = begun, slices.DeleteFunc(slices.Clone(t.Blank), func(oid uint32) bool { return oid == leaf })
}

func (t *table) noteTruncate(xid uint32) {
	if t.TruncatedBy = xid; !t.Partitioned {
		return
	}
	blank := slices.AppendSeq(slices.Clone(t.Blank), maps.Keys(t.Begun))
	for _, leaf := range t.Traits.Leaves {
		blank = append(blank, leaf.OID)
	}
	slices.Sort(blank)
	t.Blank, t.Begun = slices.Compact(blank), nil
}

// isRefiled reports whether a leaf has a new file, other than by a truncate that the stream has told of.
func (t *table) isRefiled(leaf source.Leaf) bool {
	old, known := findLeaf(t.Traits, leaf.OID)
	return known && old.File != leaf.File && leaf.Version != t.TruncatedBy
}

// probeLeaves looks for the rows that comparePartitions and silentChange will ask about. It reports whether all could be tried.
func (s *session) probeLeaves(ctx context.Context, t *table, now source.Traits, horizon uint32, probes map[uint32]source.Probe) (tried bool, err error) {
	for _, leaf := range now.Leaves {
		switch old, known := findLeaf(t.Traits, leaf.OID); {
		case !known: // for a row from before it was attached
			before := leaf.Attached + 1
			if first := t.Begun[leaf.OID]; first != 0 && precedes(before, first) {
				before = first
			}
			probes[leaf.OID], err = s.db.ProbeLeaf(ctx, t.OID, leaf.OID, before, 0)
		case old.File != leaf.File: // for a row that has lasted from the old file
			probes[leaf.OID], err = s.db.ProbeLeaf(ctx, t.OID, leaf.OID, horizon, t.Begun[leaf.OID])
		}
		if err != nil || probes[leaf.OID] == source.Locked {
			return false, err
		}
	}
	return true, nil
}

func (t *table) comparePartitions(now source.Traits, probes map[uint32]source.Probe) (worst finding) {
	for _, leaf := range now.Leaves {
		if found := t.comparePartition(leaf, probes[leaf.OID]); found.lasting {
			return found
		} else if found.damage > worst.damage {
			worst = found
		}
	}
	had := slices.Collect(maps.Keys(t.Begun))
	for _, leaf := range t.Traits.Leaves {
		had = append(had, leaf.OID)
	}
	for _, oid := range had {
		if _, stays := findLeaf(now, oid); !stays && !slices.Contains(t.Blank, oid) {
			return finding{damage: rowsLost, how: "a partition was detached or dropped"}
		}
	}
	return worst
}

func (t *table) comparePartition(leaf source.Leaf, probe source.Probe) finding {
	old, known := findLeaf(t.Traits, leaf.OID)
	first, begun := t.Begun[leaf.OID]
	switch {
	case leaf.Odd && !old.Odd:
		return finding{rowsLost, "a partition is unlogged, or its replica identity is not its primary key, which can also make the application's own updates fail", true}
	case known && old.Attached != leaf.Attached:
		return finding{damage: rowsLost, how: "a partition was detached and attached again"}
	case slices.Contains(t.Blank, leaf.OID):
	case t.isRefiled(leaf) && probe != source.Found,
		!known && begun && leaf.File != leaf.OID && !precedes(leaf.Version, first) && leaf.Version != t.TruncatedBy: // a table's first file is named for it
		return finding{damage: rowsLost, how: "a partition was truncated or rewritten"}
	case !known && !leaf.Native && probe != source.Empty && (!begun || probe != source.OnlyOthers):
		return finding{damage: valuesChanged, how: "a partition was attached with its rows"}
	}
	return finding{}
}

// takeTraits moves on to newer traits, once they have been compared.
func (t *table) takeTraits(now source.Traits, probes map[uint32]source.Probe) {
	var blank []uint32
	for _, leaf := range now.Leaves {
		old, known := findLeaf(t.Traits, leaf.OID)
		if known && old.Attached == leaf.Attached && slices.Contains(t.Blank, leaf.OID) ||
			!known && t.Partitioned && t.Begun[leaf.OID] == 0 && probes[leaf.OID] == source.Empty {
			blank = append(blank, leaf.OID)
		}
	}
	t.Traits, t.Blank, t.Begun = now, blank, nil
}

// mustRenew reports whether the stream must begin again before a survey counts. On PostgreSQL 14 a walsender goes on treating
// a table as it did before that was attached or detached. The next survey then finds whatever the old one has left out.
func (s *session) mustRenew(v survey) (must bool) {
	same := func(a, b source.Leaf) bool { return a.OID == b.OID && a.Attached == b.Attached }
	for _, t := range v.tables {
		d, described := v.described[t.OID]
		renewed, known := s.renewedFor[t.OID]
		if !known {
			renewed = t.Traits.Leaves
		}
		if s.server.Version < 15 && described && !slices.EqualFunc(d.traits.Leaves, renewed, same) {
			s.renewedFor[t.OID], must = d.traits.Leaves, true
		}
	}
	return must
}
