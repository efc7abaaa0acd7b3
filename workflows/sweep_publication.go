package workflows

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/tenants"
)

// protectWrites does for a connector that is not streaming what its engine would: it takes out of
// Headgate's own publication any table whose writes that breaks. What the source refuses is tried again by the next sweep.
func (s sweep) protectWrites(ctx context.Context, c connector) error {
	if !c.Provisioned || c.Spec.Source.Publication != "" {
		return nil
	}
	var explanations []string
	_ = s.withSource(c, func(db *pgdb.DB) error {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		withdrawn, err := db.ProtectWrites(ctx, c.PublicationName())
		for _, table := range withdrawn {
			explanation, _ := db.ExplainUnfit(ctx, c.PublicationName(), table, "")
			explanations = append(explanations, explanation)
		}
		return err
	})
	var err error
	for _, explanation := range explanations {
		entry := c.tenant.About(c.Name).Tell(tenants.ConnectorGap,
			"While the connector is not running, Headgate has taken a table out of its publication, so that the application's writes go on working. %s", explanation)
		err = errors.Join(err, s.inTurn(func() error { return s.Store.Record(ctx, entry) }))
	}
	return err
}
