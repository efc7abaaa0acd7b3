package dataplane

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-cdc/headgate/dataplane/quota"
)

func streamMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("headgate_stream_"+name, help, []string{"tenant", "connector"}, nil)
}

var (
	leasesHeld  = prometheus.NewDesc("headgate_worker_leases", "Connectors that the worker holds.", nil, nil)
	bufferBytes = prometheus.NewDesc(
		"headgate_worker_buffer_bytes", "What is taken of a memory budget.", []string{"budget"}, nil)
	bufferLimit   = prometheus.NewDesc("headgate_worker_buffer_limit_bytes", "That budget.", []string{"budget"}, nil)
	eventsWritten = streamMetric("events_total", "Records committed to Kafka.")
	bytesWritten  = streamMetric("bytes_total", "Their bytes, before compression.")
	lastEvent     = streamMetric("last_event_timestamp_seconds", "When the worker last committed a record.")
	interruptions = streamMetric("errors_total", "Errors after which the stream had to start again.")
)

// Figures sends the metrics of the worker and its streams. It needs no other service.
func (w *Worker) Figures(out chan<- prometheus.Metric) {
	for name, budget := range map[string]*quota.Memory{"rows": w.buffers, "large-rows": w.largeMessages} {
		taken, size := budget.Use()
		out <- prometheus.MustNewConstMetric(bufferBytes, prometheus.GaugeValue, float64(taken), name)
		out <- prometheus.MustNewConstMetric(bufferLimit, prometheus.GaugeValue, float64(size), name)
	}
	streams := w.lastPass.Load().streams
	out <- prometheus.MustNewConstMetric(leasesHeld, prometheus.GaugeValue, float64(len(streams)))
	for _, s := range streams {
		status := s.pipeline.Status()
		send := func(desc *prometheus.Desc, kind prometheus.ValueType, value int64) {
			out <- prometheus.MustNewConstMetric(desc, kind, float64(value), s.tenant.Name, s.name)
		}
		send(interruptions, prometheus.CounterValue, status.Interruptions)
		// The totals are known once a checkpoint has been read. A 0 before that would make them look like a burst.
		if status.Tables != nil {
			send(eventsWritten, prometheus.CounterValue, status.Written.Events)
			send(bytesWritten, prometheus.CounterValue, status.Written.Bytes)
		}
		if !status.LastEvent.IsZero() {
			send(lastEvent, prometheus.GaugeValue, status.LastEvent.Unix())
		}
	}
}
