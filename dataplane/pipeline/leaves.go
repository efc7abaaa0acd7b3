package pipeline

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// A leaf is a table that holds rows. PostgreSQL sends nothing when one that is a partition comes, goes or is truncated.

func findLeaf(traits pgdb.TableMetadata, oid uint32) (pgdb.Leaf, bool) {
	i, found := slices.BinarySearchFunc(traits.Leaves, oid, func(leaf pgdb.Leaf, oid uint32) int { return cmp.Compare(leaf.OID, oid) })
	if !found {
		return pgdb.Leaf{}, false
	}
	return traits.Leaves[i], true
}

func (t *table) noteFirstChange(leaf, xid uint32) {
	t.Begun = withEntry(maps.Clone(t.Begun), leaf, xid)
}

func (t *table) hasOddPartition() bool {
	return slices.ContainsFunc(t.Traits.Leaves, func(leaf pgdb.Leaf) bool { return leaf.Odd })
}

// probeLeaves looks into the leaves that are new or have a new file, for the detector. It reports whether all could be tried.
func (s *session) probeLeaves(ctx context.Context, t *table, now pgdb.TableMetadata, horizon uint32, probes map[uint32]pgdb.Probe) (tried bool, err error) {
	for _, leaf := range now.Leaves {
		if old, _ := findLeaf(t.Traits, leaf.OID); old.File == leaf.File {
			continue
		}
		probes[leaf.OID], err = s.db.ProbeLeaf(ctx, t.OID, leaf.OID, horizon)
		if err != nil || probes[leaf.OID] == pgdb.Locked {
			return false, err
		}
	}
	return true, nil
}

// takeTraits moves on to newer traits, once they have been compared.
func (t *table) takeTraits(now pgdb.TableMetadata) {
	t.Traits, t.Begun = now, nil
}

// mustRenew reports whether the stream must begin again before a survey counts. On PostgreSQL 14 a walsender goes on treating
// a table as it did before that was attached or detached. The next survey then finds whatever the old one has left out.
func (s *session) mustRenew(v survey) (must bool) {
	same := func(a, b pgdb.Leaf) bool { return a.OID == b.OID && a.Attached == b.Attached }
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
