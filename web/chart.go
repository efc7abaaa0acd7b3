package web

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// A chart is drawn on this grid, and stretched to its card.
const chartWidth, chartHeight = 600, 100

// chart is one figure of a connector's over time.
type chart struct {
	title, now, aside string
	// line is an SVG path, and empty while there is too little to draw. top is the value at its upper edge.
	line, top, since string
	// readings are spread evenly over the width, for the pointer.
	readings []string
	// budgetPercent is negative for a figure that has no budget.
	budgetPercent int
}

func chartsOf(status connectors.Status, history []connectors.Sample) []chart {
	rate := func(events float64) string {
		return humanize.CommafWithDigits(events, either(events < 100, 1, 0)) + " events/s"
	}
	size := func(bytes float64) string { return tenants.Size(bytes).String() }
	var latest connectors.Sample
	if len(history) > 0 {
		latest = history[len(history)-1]
	}
	throughput := chart{title: "Throughput", now: rate(latest.EventsPerSecond), aside: size(latest.BytesPerSecond) + "/s", budgetPercent: -1}
	lag := chart{title: "Lag", now: tenants.Roughly(status.LagSeconds), aside: "behind the database", budgetPercent: -1}
	retained, budget := tenants.Size(status.RetainedWALBytes), status.Budget.MaxWALBytes
	wal := chart{title: "Retained WAL", now: retained.String(), aside: "of " + budget.String(), budgetPercent: percent(retained, budget)}
	throughput.draw(history, 1, rate, func(s connectors.Sample) float64 { return s.EventsPerSecond })
	lag.draw(history, 10, tenants.Roughly, func(s connectors.Sample) float64 { return s.LagSeconds })
	wal.draw(history, float64(min(budget, tenants.MiB)), size, func(s connectors.Sample) float64 { return float64(s.RetainedWALBytes) })
	return []chart{throughput, lag, wal}
}

// draw takes the least value for the upper edge, so that noise does not fill the chart.
func (c *chart) draw(history []connectors.Sample, top float64, say func(float64) string, value func(connectors.Sample) float64) {
	if len(history) < 2 {
		return
	}
	for _, sample := range history {
		top = max(top, value(sample))
	}
	first, span := history[0].At, max(history[len(history)-1].At.Sub(history[0].At), time.Second)
	points := make([]string, len(history))
	for i, sample := range history {
		points[i] = fmt.Sprintf("%.1f %.1f", chartWidth*float64(sample.At.Sub(first))/float64(span), chartHeight*(1-value(sample)/top))
	}
	c.line, c.top, c.since = "M"+strings.Join(points, "L"), say(top), "Last "+tenants.Roughly(span.Seconds())

	const steps = 60
	for step := range steps + 1 {
		i, _ := slices.BinarySearchFunc(history, first.Add(span*time.Duration(step)/steps), func(s connectors.Sample, at time.Time) int { return s.At.Compare(at) })
		sample := history[min(i, len(history)-1)]
		c.readings = append(c.readings, say(value(sample))+", "+humanize.Time(sample.At))
	}
}
