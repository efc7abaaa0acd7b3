package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"

	"golang.org/x/sync/errgroup"
)

// withProfiles runs a service, and beside it serves Go's profiles unless address is empty.
func withProfiles(ctx context.Context, address string, log *slog.Logger, service func(context.Context) error) error {
	if address == "" {
		return service(ctx)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--profile-listen takes a free address of this machine, like 127.0.0.1:6060: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return serveHTTP(ctx, listener, mux, log) })
	g.Go(func() error { return service(ctx) })
	return g.Wait()
}
