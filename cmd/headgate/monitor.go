package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
)

// monitorOptions is the flags by which an operator watches a process.
type monitorOptions struct{ metricsListen, profileListen, logLevel string }

func (o *monitorOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.metricsListen, "metrics-listen", "",
		"an address for /metrics, /healthz and /readyz, which anyone who can reach it may read")
	flags.StringVar(&o.profileListen, "profile-listen", "", "an address for Go's /debug/pprof/, likewise")
	flags.StringVar(&o.logLevel, "log-level", "info", "debug, info, warn or error")
}

// monitor has a process's log, metrics and readiness checks.
type monitor struct {
	log      *slog.Logger
	registry *prometheus.Registry
	// checks is nil until the process has started.
	checks atomic.Pointer[health.Checks]
}

func newMonitor(logHandler slog.Handler) *monitor {
	m := &monitor{log: logs.New(logHandler), registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector())
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(m.registry).NewGauge(prometheus.GaugeOpts{
		Name:        "headgate_build_info",
		Help:        "1, for the version that runs.",
		ConstLabels: prometheus.Labels{"version": build.Version},
	}).Set(1)
	return m
}

// watch registers a started process's checks and metrics. Until then, it is not ready.
func (m *monitor) watch(role string, checks health.Checks, figures health.Collector) {
	m.registry.MustRegister(checks.Figures(role), figures)
	m.checks.Store(&checks)
}

// instrument logs and counts a handler's requests.
func (m *monitor) instrument(handler http.Handler) http.Handler {
	requests := promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{
		Name: "headgate_http_requests_total",
		Help: "Requests to the API and the console.",
	}, []string{"method", "code"})
	return promhttp.InstrumentHandlerCounter(requests, logs.Requests(m.log, handler))
}

// handler serves the metrics and the probes. The process stops being ready as soon as lifetime ends.
func (m *monitor) handler(lifetime context.Context) http.Handler {
	mux := http.NewServeMux()
	// A connector that is deleted and made again can for a moment share its name with the old one's stream.
	// The duplicate series must not fail the whole scrape.
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: 8,
	}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if checks := m.checks.Load(); checks != nil && lifetime.Err() == nil {
			checks.ServeHTTP(w, r)
		} else {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// run runs a service that logs in JSON, beside the listeners that were asked for.
func (o *monitorOptions) run(ctx context.Context, service func(context.Context, *monitor) error) error {
	var level slog.Level
	if level.UnmarshalText([]byte(o.logLevel)) != nil {
		return errors.New("--log-level takes debug, info, warn or error")
	}
	m := newMonitor(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)

	g, ctx := errgroup.WithContext(ctx)
	serve := func(what, address string, handler http.Handler) {
		if address == "" {
			return
		}
		g.Go(func() error {
			listener, err := listen(ctx, what+"-listen", address)
			if err != nil {
				return err
			}
			return serveHTTP(ctx, what, listener, nil, handler, m.log)
		})
	}
	serve("metrics", o.metricsListen, m.handler(ctx))
	serve("profile", o.profileListen, profiles)
	g.Go(func() error { return service(ctx, m) })
	return g.Wait()
}
