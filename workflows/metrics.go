package workflows

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.temporal.io/sdk/activity"
)

// Metrics counts the steps that one server has run.
type Metrics struct{ steps, chores *prometheus.CounterVec }

// NewMetrics registers the counters.
func NewMetrics(registry prometheus.Registerer) Metrics {
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"step", "outcome"})
	}
	return Metrics{
		counter("headgate_workflow_steps_total", "Steps of tenants' and connectors' workflows."),
		counter("headgate_scheduled_steps_total", "Steps of the schedules."),
	}
}

// count makes both of a step's series at once, so that the first failure after a success shows as an increase.
func count(ctx context.Context, counter *prometheus.CounterVec, err error) {
	step := activity.GetInfo(ctx).ActivityType.Name
	ok, failed := counter.WithLabelValues(step, "ok"), counter.WithLabelValues(step, "failed")
	if err == nil {
		ok.Inc()
	} else if ctx.Err() == nil {
		failed.Inc()
	}
}
