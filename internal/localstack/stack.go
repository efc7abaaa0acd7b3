// Package localstack finds or installs PostgreSQL, Temporal and Apache Kafka, and runs them on
// loopback with their state in a folder. `headgate dev` and the tests both use it.
package localstack

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

// Stack is the three services, running.
type Stack struct {
	Postgres *Postgres
	Kafka    *Kafka
	Temporal *Temporal
}

// settings are chosen at the first start and then kept, because stored connection strings name them.
type settings struct {
	Version             int    `json:"version"`
	PostgresPort        int    `json:"postgresPort"`
	KafkaPort           int    `json:"kafkaPort"`
	KafkaControllerPort int    `json:"kafkaControllerPort"`
	TemporalPort        int    `json:"temporalPort"`
	Password            string `json:"password"`
}

const settingsVersion = 1

func keepSettings(dir string) (settings, error) {
	set, err := folder.Keep(filepath.Join(dir, "stack.json"), func() (settings, error) {
		return settings{settingsVersion, FreePort(), FreePort(), FreePort(), FreePort(), rand.Text()}, nil
	})
	if set.Version > settingsVersion {
		return set, fmt.Errorf("%s was made by a newer Headgate: upgrade, or use another folder", dir)
	}
	return set, err
}

// Start runs the services with their state in the folder dir, and returns once all of them answer.
func Start(ctx context.Context, dir string, programs Programs) (*Stack, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	set, err := keepSettings(dir)
	if err != nil {
		return nil, err
	}

	s := &Stack{}
	s.Postgres = &Postgres{
		Bin: programs.PostgresBin, Dir: filepath.Join(dir, "postgres"), Port: set.PostgresPort, Password: set.Password,
	}
	s.Temporal = NewTemporal(dir, programs, set.TemporalPort)
	s.Kafka = &Kafka{
		Password: set.Password,
		java:     programs.Java, libs: programs.KafkaLibs, dir: filepath.Join(dir, "kafka"),
		port: set.KafkaPort, controllerPort: set.KafkaControllerPort,
	}
	s.Kafka.cluster = []*Kafka{s.Kafka}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.Postgres.Start(ctx) })
	g.Go(func() error { return s.Kafka.Start(ctx) })
	g.Go(func() error { return s.Temporal.Start(ctx) })
	if err := g.Wait(); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Wait returns an error as soon as a service ends by itself, or nil when ctx ends.
func (s *Stack) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.Postgres.process.done:
		return s.Postgres.process.failure()
	case <-s.Kafka.process.done:
		return s.Kafka.process.failure()
	case <-s.Temporal.process.done:
		return s.Temporal.process.failure()
	}
}

// Stop ends the services in good order and returns once they are gone.
func (s *Stack) Stop() {
	var wg sync.WaitGroup
	wg.Go(s.Postgres.Stop)
	wg.Go(func() { s.Kafka.process.Stop(syscall.SIGTERM) })
	wg.Go(func() { s.Temporal.process.Stop(syscall.SIGINT) })
	wg.Wait()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
