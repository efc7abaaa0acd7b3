package health

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// Collector is a prometheus.Collector that is called at each scrape. Unlike prometheus.CollectorFunc it
// is not also run when it is registered, which would hold up a start while a service is down.
type Collector func(out chan<- prometheus.Metric)

// Describe implements prometheus.Collector.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (f Collector) Collect(out chan<- prometheus.Metric) { f(out) }

// Figures returns a collector that runs the checks at each scrape. role is "server" or "worker".
func (c Checks) Figures(role string) Collector {
	up := prometheus.NewDesc("headgate_dependency_up", "Whether the process can use a service that it needs.",
		[]string{"dependency"}, prometheus.Labels{"role": role})
	return func(out chan<- prometheus.Metric) {
		failures := c.Failures(context.Background(), "")
		for _, check := range c {
			value := 1.0
			if slices.ContainsFunc(failures, func(f Failure) bool { return f.Dependency == check.Dependency }) {
				value = 0
			}
			out <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, value, string(check.Dependency))
		}
	}
}
