package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// ownsPublication reports whether Headgate has made the publication, and so may alter it.
func (s *session) ownsPublication() bool { return s.config.Resolved.Spec.Source.Publication == "" }

// protectWrites is tried again at the next inspection if it fails, as it does while a table is locked. A survey tells of the table.
func (s *session) protectWrites(ctx context.Context) {
	if !s.ownsPublication() {
		return
	}
	if _, err := s.db.ProtectWrites(ctx, s.config.Publication); err != nil && ctx.Err() == nil {
		s.config.Log.WarnContext(ctx, "publication not checked for tables whose writes it breaks", "error", err)
	}
}

// findUnfit fills in a survey's unfit tables, and adds those that have been mended to our own publication again.
func (s *session) findUnfit(ctx context.Context, v *survey) (err error) {
	keys := map[uint32][]string{}
	for _, t := range v.tables {
		keys[t.OID] = t.Choice.Key
	}
	v.breaksWrites, err = s.db.UnfitTables(ctx, s.config.Publication, keys)
	if err != nil {
		return err
	}
	for _, t := range v.tables {
		now, exists := v.captures[t.OID]
		_, altered := v.described[t.OID]
		withdrawn := exists && now.Entry == "" && s.ownsPublication()
		// Trying a row filter takes a lock and writes WAL, so an unaltered table is left alone for a while.
		retry := withdrawn && !v.isUnfit(t.OID) && (altered || time.Now().After(s.restoreAfter[t.OID]))
		if !retry && (!v.isUnfit(t.OID) || t.Unfit && !t.at(describing)) {
			continue
		}
		explanation, err := s.db.ExplainUnfit(ctx, s.config.Publication, t.OID, t.Choice.Where)
		switch {
		case err != nil && ctx.Err() == nil: // It is being altered again.
			v.locked[t.OID] = true
		case err != nil:
			return err
		case explanation != "":
			v.unfit[t.OID] = s.describeUnfit(now, explanation, v.breaksWrites[t.OID] || withdrawn)
			if retry {
				s.restoreAfter[t.OID] = time.Now().Add(time.Minute)
			}
		case withdrawn && s.config.Resolved.Spec.OnGap != connectors.Wait:
			s.restore(ctx, t)
		}
	}
	return nil
}

// restore leaves it to the next survey to find that the table is back.
func (s *session) restore(ctx context.Context, t *table) {
	const pause = 10 * time.Second
	s.restoreAfter[t.OID] = time.Now().Add(pause)
	if err := s.db.Restore(ctx, s.config.Publication, t.OID, t.Choice.Where); err != nil {
		s.config.Log.WarnContext(ctx, "table not published again", "error", err)
	}
}

func (s *session) describeUnfit(table pgdb.Capture, explanation string, breaksWrites bool) string {
	switch {
	case !breaksWrites:
		return fmt.Sprintf("The changes of %s cannot be matched to its rows. %s", table.Name, explanation)
	case s.ownsPublication():
		return fmt.Sprintf("Headgate has taken %s out of its publication, so that the application's writes go on working. %s", table.Name, explanation)
	default:
		return fmt.Sprintf("The application's updates and deletes of %s fail while the publication %q has it, which Headgate never alters. %s", table.Name, s.config.Publication, explanation)
	}
}
