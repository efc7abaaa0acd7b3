package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// A table is unfit if its replica identity does not cover its key or its row filter. PostgreSQL may then refuse the
// application's updates and deletes of it while it is published, so Headgate withdraws it from its own publication.

// findUnfit marks the unfit tables among some descriptions, and publishes again those that have been mended.
func (c *catalog) findUnfit(
	ctx context.Context, request source.CatalogRequest, descriptions map[event.TableID]source.Description,
) error {
	keys := map[uint32][]string{}
	for _, t := range request.Tables {
		keys[pgdb.OID(t.ID)] = t.Rules.Choice.Key
	}
	unfit, err := c.connector.db.UnfitTables(ctx, c.connector.publication, keys)
	if err != nil {
		return err
	}
	for _, t := range request.Tables {
		now, exists := descriptions[t.ID]
		if !exists {
			continue
		}
		var breaksWrites bool
		breaksWrites, now.Unfit = unfit[pgdb.OID(t.ID)]
		isWithdrawn := now.Capture.ID == "" && c.connector.ownsPublication
		// Trying a row filter takes a lock and writes WAL, so an unaltered table is left alone for a while.
		mayBeMended := isWithdrawn && !now.Unfit && (now.Shape != nil || time.Now().After(c.republishAfter[t.ID]))
		mustBeTold := now.Unfit && (!t.Unfit || request.Afresh[t.ID])
		if mayBeMended || mustBeTold {
			if err := c.examine(ctx, t, &now, breaksWrites || isWithdrawn, isWithdrawn); err != nil {
				return err
			}
		}
		descriptions[t.ID] = now
	}
	return nil
}

// examine says in a description why its table is unfit, or if it no longer is, publishes a withdrawn table again.
func (c *catalog) examine(
	ctx context.Context, t *source.Table, now *source.Description, breaksWrites, isWithdrawn bool,
) error {
	db, publication := c.connector.db, c.connector.publication
	oid, filter := pgdb.OID(t.ID), t.Rules.Choice.Where
	explanation, err := db.ExplainUnfit(ctx, publication, oid, filter)
	switch {
	case err != nil && ctx.Err() != nil:
		return err
	case err != nil:
		now.Locked = true // It is being altered again.
	case explanation != "":
		if !now.Unfit {
			c.republishAfter[t.ID] = time.Now().Add(time.Minute)
		}
		now.Unfit = true
		now.UnfitReason = c.describeUnfit(now.Name, breaksWrites) + " " + explanation
	case isWithdrawn && c.connector.config.Spec.OnGap != connectors.Wait:
		// The next poll finds that the table is back.
		c.republishAfter[t.ID] = time.Now().Add(10 * time.Second)
		if err := db.Restore(ctx, publication, oid, filter); err != nil {
			c.connector.config.Log.WarnContext(ctx, "table not published again", "error", err)
		}
	}
	return nil
}

func (c *catalog) describeUnfit(table connectors.TableName, breaksWrites bool) string {
	switch {
	case !breaksWrites:
		return fmt.Sprintf("The changes of %s cannot be matched to its rows.", table)
	case c.connector.ownsPublication:
		return fmt.Sprintf(
			"Headgate has taken %s out of its publication, so that the application's writes go on working.", table)
	default:
		return fmt.Sprintf("The application's updates and deletes of %s fail while the publication %q has it, "+
			"which Headgate never alters.", table, c.connector.publication)
	}
}
