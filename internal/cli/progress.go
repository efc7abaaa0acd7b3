package cli

import (
	"cmp"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/headgate-cdc/headgate/connectors"
)

const barSteps = 1000

// progressDisplay shows the progress of some connectors: on a terminal by a bar for each, and elsewhere by a line
// for each change of state.
type progressDisplay struct {
	out  printer
	refs []connectorRef
	// captions are atomic, because the bars read them from another goroutine.
	captions []atomic.Pointer[string]
	// progress and bars are nil without a terminal.
	progress *mpb.Progress
	bars     []*mpb.Bar
}

func newProgressDisplay(out printer, refs []connectorRef) *progressDisplay {
	d := &progressDisplay{out: out, refs: refs, captions: make([]atomic.Pointer[string], len(refs))}
	for i := range refs {
		d.captions[i].Store(new(string))
	}
	if !out.terminal {
		return d
	}
	d.progress = mpb.New(mpb.WithOutput(out.to), mpb.WithWidth(24))
	for i, ref := range refs {
		style := mpb.BarStyle().Lbound("").Filler("█").Tip("█").Padding("░").Rbound("")
		name := decor.Name(printable(ref.String()), decor.WCSyncWidthR)
		caption := decor.Any(func(decor.Statistics) string { return *d.captions[i].Load() })
		bar := d.progress.New(barSteps, style, mpb.PrependDecorators(name), mpb.AppendDecorators(caption))
		d.bars = append(d.bars, bar)
	}
	return d
}

// update shows the status of the connector at index i. reached says that the wait for it is over.
func (d *progressDisplay) update(i int, status connectors.Status, reached bool) {
	worthReporting := !reached && !status.Changing
	caption := string(status.State)
	obstacle := cmp.Or(status.Reason, status.Pending)
	if worthReporting && obstacle != "" {
		caption += ": " + obstacle
	}
	if d.progress != nil {
		d.updateBar(i, status, caption, reached)
		return
	}
	if worthReporting && *d.captions[i].Load() != caption {
		d.captions[i].Store(&caption)
		d.out.printf("%s is %s\n", d.refs[i], caption)
	}
}

func (d *progressDisplay) updateBar(i int, status connectors.Status, caption string, reached bool) {
	if status.Copy != nil && status.State == connectors.Snapshotting {
		caption = status.Copy.String()
		steps := int64(status.Copy.Fraction() * barSteps)
		d.bars[i].SetCurrent(min(steps, barSteps-1)) // A full bar would count as finished.
	}
	d.captions[i].Store(new(printableLine(caption)))
	if reached {
		d.bars[i].SetCurrent(barSteps)
	}
}

func (d *progressDisplay) end() {
	for _, bar := range d.bars {
		bar.Abort(true)
	}
	if d.progress != nil {
		d.progress.Wait()
	}
}
