package mysql

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/preflight"
)

// Preflight implements source.Provisioner.
func (Adapter) Preflight(
	ctx context.Context, spec connectors.Spec, dial source.DialFunc, options source.PreflightOptions,
) (source.Findings, error) {
	return preflight.Run(ctx, spec, dial, options)
}

// Browse implements source.Provisioner.
func (Adapter) Browse(
	ctx context.Context, request connectors.CatalogRequest, dial source.DialFunc, options source.PreflightOptions,
) (connectors.Catalog, error) {
	return preflight.Browse(ctx, request, dial, options)
}

// Objects returns none, since a binlog is read without any preparation.
func (Adapter) Objects(connectors.Source, connectors.ID, int64) []source.Object { return nil }

// OpenAdmin implements source.Provisioner. The result connects when it is first used.
func (Adapter) OpenAdmin(src connectors.Source, dial source.DialFunc) (source.Admin, error) {
	db, err := mydb.Open(src, dial)
	if err != nil {
		return nil, err
	}
	return admin{db}, nil
}

// admin is the source.Admin. A connector has no objects, so nobody has one to give to the methods that take one.
type admin struct {
	db *mydb.DB
}

func (a admin) Close() { a.db.Close() }

func (admin) Exists(context.Context, source.Object) (bool, error) { return false, nil }

func (admin) Ensure(context.Context, source.Object, connectors.ResolvedSpec, func(string)) error {
	return errors.ErrUnsupported
}

func (admin) Update(_ context.Context, _ source.Object, _, _ connectors.ResolvedSpec) error {
	return errors.ErrUnsupported
}

func (admin) Drop(context.Context, source.Object) error { return nil }

func (admin) ProtectWrites(context.Context, []source.Object) ([]string, error) { return nil, nil }

func (a admin) CurrentPosition(ctx context.Context) (string, error) {
	executed, err := mydb.Read(ctx, a.db, mydb.ReadExecuted)
	return positionOf(executed).String(), err
}

func (a admin) Retention(ctx context.Context, _ []source.Object) (connectors.SlotReading, error) {
	return mydb.Read(ctx, a.db, readRetention)
}
