// Package localstack finds or installs PostgreSQL, MySQL, Temporal and Apache Kafka, and runs them on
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
	// MySQL is nil unless AddMySQL has been called.
	MySQL *MySQL

	dir string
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

	s := &Stack{dir: dir}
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

// mysqlSettings are kept as the other settings are, in a file of their own.
type mysqlSettings struct {
	Port     int    `json:"port"`
	Password string `json:"password"`
}

// AddMySQL starts a MySQL that keeps its state in the stack's folder, and that stops with the stack.
// It must be called before Wait.
func (s *Stack) AddMySQL(ctx context.Context, program MySQLProgram) error {
	set, err := folder.Keep(filepath.Join(s.dir, "mysql.json"), func() (mysqlSettings, error) {
		return mysqlSettings{FreePort(), rand.Text()}, nil
	})
	if err != nil {
		return err
	}
	s.MySQL = &MySQL{Program: program, Dir: filepath.Join(s.dir, "mysql"), Port: set.Port, Password: set.Password}
	return s.MySQL.Start(ctx)
}

// Wait returns an error as soon as a service ends by itself, or nil when ctx ends.
func (s *Stack) Wait(ctx context.Context) error {
	var mysqlDone <-chan struct{}
	if s.MySQL != nil {
		mysqlDone = s.MySQL.process.done
	}
	select {
	case <-ctx.Done():
		return nil
	case <-mysqlDone:
		return s.MySQL.process.failure()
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
	if s.MySQL != nil {
		wg.Go(s.MySQL.Stop)
	}
	wg.Wait()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
