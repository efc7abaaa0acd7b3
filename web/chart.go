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

const (
	// A chart is drawn on a grid of this size, and stretched to fit its card.
	chartWidth  = 600
	chartHeight = 100
	// readingSteps is into how many equal parts the readings divide a chart's width.
	readingSteps = 60

	noBudget = -1
)

// chart is one of a connector's metrics over time.
type chart struct {
	title string
	// now is the present value, and detail the smaller text beside it.
	now    string
	detail string
	// line is an SVG path. It is empty while there are too few samples to draw.
	line string
	// top is the value at the upper edge, and period the time that the line covers.
	top    string
	period string
	// readings are the texts that the pointer shows, from left to right.
	readings []string
	// budgetPercent is noBudget for a metric that has no limit.
	budgetPercent int
}

// series says how one metric is read from samples and written.
type series struct {
	value  func(connectors.Sample) float64
	format func(float64) string
	// minTop is the least value for the upper edge, so that noise does not fill the chart.
	minTop float64
}

func chartsOf(status connectors.Status, history []connectors.Sample) []chart {
	charts := []chart{throughputChart(history), lagChart(status, history)}
	switch {
	case status.Slot != "":
		return append(charts, walChart(status, history))
	case status.Retention != nil:
		return append(charts, retentionChart(status.Retention, history))
	default:
		return charts
	}
}

func throughputChart(history []connectors.Sample) chart {
	var latest connectors.Sample
	if len(history) > 0 {
		latest = history[len(history)-1]
	}
	c := chart{
		title:         "Throughput",
		now:           formatRate(latest.EventsPerSecond),
		detail:        formatSize(latest.BytesPerSecond) + "/s",
		budgetPercent: noBudget,
	}
	c.draw(history, series{
		value:  func(s connectors.Sample) float64 { return s.EventsPerSecond },
		format: formatRate,
		minTop: 1,
	})
	return c
}

func lagChart(status connectors.Status, history []connectors.Sample) chart {
	c := chart{
		title:         "Lag",
		now:           tenants.Roughly(status.LagSeconds),
		detail:        "behind the database",
		budgetPercent: noBudget,
	}
	c.draw(history, series{
		value:  func(s connectors.Sample) float64 { return s.LagSeconds },
		format: tenants.Roughly,
		minTop: 10,
	})
	return c
}

func walChart(status connectors.Status, history []connectors.Sample) chart {
	retained := tenants.Size(status.RetainedWALBytes)
	budget := status.Budget.MaxWALBytes
	c := chart{
		title:         "Retained WAL",
		now:           retained.String(),
		detail:        "of " + budget.String(),
		budgetPercent: percent(retained, budget),
	}
	c.draw(history, series{
		value:  func(s connectors.Sample) float64 { return float64(s.RetainedWALBytes) },
		format: formatSize,
		minTop: float64(min(budget, tenants.MiB)),
	})
	return c
}

// retentionChart draws the time that was left at each sample, going by the source's present retention.
func retentionChart(retention *connectors.LogRetention, history []connectors.Sample) chart {
	period := time.Duration(retention.Period).Seconds()
	c := chart{
		title:         "Log retention",
		now:           tenants.Roughly(float64(retention.SecondsLeft)),
		detail:        "left of " + retention.Period.InWords(),
		budgetPercent: retention.Percent(),
	}
	c.draw(history, series{
		value:  func(s connectors.Sample) float64 { return max(period-s.LagSeconds, 0) },
		format: tenants.Roughly,
		minTop: period,
	})
	return c
}

func formatRate(eventsPerSecond float64) string {
	decimals := either(eventsPerSecond < 100, 1, 0)
	return humanize.CommafWithDigits(eventsPerSecond, decimals) + " events/s"
}

func formatSize(bytes float64) string { return tenants.Size(bytes).String() }

// draw sets the line, its labels and its readings from samples that are in the order of time.
func (c *chart) draw(history []connectors.Sample, s series) {
	if len(history) < 2 {
		return
	}
	top := s.minTop
	for _, sample := range history {
		top = max(top, s.value(sample))
	}
	start := history[0].At
	span := max(history[len(history)-1].At.Sub(start), time.Second)

	points := make([]string, len(history))
	for i, sample := range history {
		x := chartWidth * float64(sample.At.Sub(start)) / float64(span)
		y := chartHeight * (1 - s.value(sample)/top)
		points[i] = fmt.Sprintf("%.1f %.1f", x, y)
	}
	c.line = "M" + strings.Join(points, "L")
	c.top = s.format(top)
	c.period = "Last " + tenants.Roughly(span.Seconds())

	for step := range readingSteps + 1 {
		sample := sampleFrom(history, start.Add(span*time.Duration(step)/readingSteps))
		c.readings = append(c.readings, s.format(s.value(sample))+", "+humanize.Time(sample.At))
	}
}

// sampleFrom returns the first sample at or after a time, or else the last.
func sampleFrom(history []connectors.Sample, at time.Time) connectors.Sample {
	i, _ := slices.BinarySearchFunc(history, at, func(s connectors.Sample, at time.Time) int {
		return s.At.Compare(at)
	})
	return history[min(i, len(history)-1)]
}
