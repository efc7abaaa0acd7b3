package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/headgate-cdc/headgate/internal/lib/health"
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
	return s.RequireSchema(ctx)
}

// RequireSchema fails unless the schema is the one that this build knows, and with a health.UnfitError if it is a later one.
func (s *Store) RequireSchema(ctx context.Context) error {
	files, err := migrations.Files.ReadDir(".")
	if err != nil {
		return err
	}
	// Not through goose, which would make its table.
	var have int
	err = s.pool.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM "+goose.DefaultTablename).Scan(&have)
	switch want := len(files); {
	case err != nil && !hasCode(err, pgerrcode.UndefinedTable):
		return err
	case have < want:
		return errors.New("its schema has yet to be migrated: run `headgate migrate`, or start a server")
	case have > want:
		return &health.UnfitError{Reason: fmt.Sprintf("the control database was migrated by a newer Headgate (schema %d, and this one knows %d): run that version, or restore a backup from before it", have, want)}
	}
	return nil
}
