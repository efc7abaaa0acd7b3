package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"
)

// listen opens the address that a flag has given, and names that flag in its errors.
func listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is taken: stop what listens there, "+
			"or choose another port with --%s (port 0 picks a free one)", address, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s takes an address of this machine, like %s: %w", flag, defaultListen, err)
	}
	return listener, nil
}

// serveHTTP serves until ctx ends, and then gives the requests under way a few seconds to finish.
// tlsConfig is nil for plain text.
func serveHTTP(
	ctx context.Context, what string, listener net.Listener, tlsConfig *tls.Config,
	handler http.Handler, log *slog.Logger,
) error {
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if tlsConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	log.InfoContext(ctx, "serving", "what", what, "address", listener.Addr().String(), "tls", tlsConfig != nil)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace)
	return server.Close()
}
