package workflows

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics counts the steps that one server has run.
type Metrics struct{ steps, scheduled *prometheus.CounterVec }

// NewMetrics registers the counters.
func NewMetrics(registry prometheus.Registerer) Metrics {
	counter := func(name, help string) *prometheus.CounterVec {
		options := prometheus.CounterOpts{Name: name, Help: help}
		return promauto.With(registry).NewCounterVec(options, []string{"step", "outcome"})
	}
	return Metrics{
		steps:     counter("headgate_workflow_steps_total", "Steps of tenants' and connectors' workflows."),
		scheduled: counter("headgate_scheduled_steps_total", "Steps of the schedules."),
	}
}

// count makes both of a step's series at once, so that the first failure after a success shows as an increase.
func count(ctx context.Context, counter *prometheus.CounterVec, err error) {
	step := activityName(ctx)
	ok := counter.WithLabelValues(step, "ok")
	failed := counter.WithLabelValues(step, "failed")
	if err == nil {
		ok.Inc()
	} else if ctx.Err() == nil {
		failed.Inc()
	}
}
