package dataplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/internal/lib/health"
)

// passOutcome is what the worker's last pass publishes to other goroutines.
// Of a stream, they may use only its names and its pipeline's status.
type passOutcome struct {
	err     error
	streams []*stream
}

var errNotJoined = errors.New("the worker has yet to join: its log says what it waits for")

// Checks returns the readiness checks of the services that a worker needs.
func (w *Worker) Checks() health.Checks {
	return health.Checks{
		{Dependency: health.Database, Try: func(context.Context) error { return w.lastPass.Load().err }},
		w.kafkaCheck(),
	}
}

func (w *Worker) kafkaCheck() health.Check {
	return health.Check{Dependency: health.Kafka, Try: w.access.Kafka.Reach}
}

// awaitServices waits until the schema, the encryption keys and Kafka are usable. A worker with wrong settings must
// not take streams away from workers that can run them.
func (w *Worker) awaitServices(ctx context.Context) error {
	database := health.Check{Dependency: health.Database, Try: func(ctx context.Context) error {
		if err := w.store.RequireSchema(ctx); err != nil {
			return err
		}
		return w.store.RequireKeys(ctx, w.access.Keys)
	}}
	if err := database.Await(ctx, w.log); err != nil {
		return err
	}
	return w.kafkaCheck().Await(ctx, w.log)
}
