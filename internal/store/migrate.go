package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/migrations"
)

func (s *Store) migrator() (*goose.Provider, error) {
	const everySecond, forFiveMinutes = 1, 300
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(everySecond, forFiveMinutes))
	if err != nil {
		return nil, err
	}
	config := s.pool.Config().ConnConfig
	config.Tracer = nil // A migration has no deadline.
	db := stdlib.OpenDB(*config)
	return goose.NewProvider(goose.DialectPostgres, db, migrations.Files, goose.WithSessionLocker(locker))
}

// Migrate brings the schema up to date. Several processes may call it at once.
func (s *Store) Migrate(ctx context.Context) error {
	migrator, err := s.migrator()
	if err != nil {
		return fmt.Errorf("prepare migrations: %w", err)
	}
	defer migrator.Close()

	// A migration locks tables that running processes use. If it loses a deadlock to one, it is rolled back whole.
	onDeadlock := retry.Policy{
		Pause: time.Second,
		For:   time.Minute,
		If:    func(err error) bool { return hasCode(err, pgerrcode.DeadlockDetected) },
	}
	err = onDeadlock.Do(ctx, func() error {
		_, err := migrator.Up(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("migrate the control database: %w", err)
	}
	return s.RequireSchema(ctx)
}

// RequireSchema fails unless the schema is the one that this build knows.
// If the schema is a later one, the error is a health.UnfitError.
func (s *Store) RequireSchema(ctx context.Context) error {
	files, err := migrations.Files.ReadDir(".")
	if err != nil {
		return fmt.Errorf("list migrations: %w", err)
	}
	// The version is not read through goose, which would create its table.
	var have int
	err = s.pool.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM "+goose.DefaultTablename).Scan(&have)
	if err != nil && !hasCode(err, pgerrcode.UndefinedTable) {
		return err
	}
	want := len(files)
	if have < want {
		return errors.New("its schema has yet to be migrated: run `headgate migrate`, or start a server")
	}
	if have > want {
		return &health.UnfitError{Reason: fmt.Sprintf(
			"the control database was migrated by a newer Headgate (schema %d, and this one knows %d): "+
				"run that version, or restore a backup from before it", have, want)}
	}
	return nil
}
