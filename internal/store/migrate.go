package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/headgate-cdc/headgate/migrations"
)

func (s *Store) migrator() (*goose.Provider, error) {
	const everySecond, forFiveMinutes = 1, 300
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(everySecond, forFiveMinutes))
	if err != nil {
		return nil, err
	}
	config := s.pool.Config().ConnConfig
	config.Tracer = nil // a migration takes as long as it must
	return goose.NewProvider(goose.DialectPostgres, stdlib.OpenDB(*config), migrations.Files, goose.WithSessionLocker(locker))
}

// Migrate brings the schema up to date. Several processes may call it at once.
func (s *Store) Migrate(ctx context.Context) error {
	migrator, err := s.migrator()
	if err != nil {
		return err
	}
	defer migrator.Close()
	if _, err := migrator.Up(ctx); err != nil {
		return fmt.Errorf("migrate the control database: %w", err)
	}
	have, want, err := migrator.GetVersions(ctx)
	if have > want {
		return errors.New("the control database was migrated by a newer Headgate: run that version")
	}
	return err
}
