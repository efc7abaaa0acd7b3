package cli

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/headgate-cdc/headgate/connectors"
)

const barSteps = 1000

// display shows how some connectors get on: by a bar each on a terminal, and else by a line for each change of state.
type display struct {
	out      printer
	paths    []path
	progress *mpb.Progress
	bars     []*mpb.Bar
	captions []atomic.Pointer[string]
}

func (s *session) newDisplay(paths []path) *display {
	d := &display{out: s.errOut, paths: paths, captions: make([]atomic.Pointer[string], len(paths))}
	for i := range paths {
		d.captions[i].Store(new(string))
	}
	if !d.out.terminal {
		return d
	}
	d.progress = mpb.New(mpb.WithOutput(d.out.Writer), mpb.WithWidth(24))
	for i, at := range paths {
		d.bars = append(d.bars, d.progress.New(barSteps, mpb.BarStyle().Lbound("").Filler("█").Tip("█").Padding("░").Rbound(""),
			mpb.PrependDecorators(decor.Name(printable(at.String()), decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *d.captions[i].Load() }))))
	}
	return d
}

func (d *display) update(i int, status connectors.Status, reached bool) {
	caption := string(status.State)
	if holdup := cmp.Or(status.Reason, status.Pending); holdup != "" && !reached && !status.Changing {
		caption += ": " + holdup
	}
	if d.progress == nil {
		if !status.Changing && !reached && *d.captions[i].Swap(&caption) != caption {
			d.out.printf("%s is %s\n", d.paths[i], caption)
		}
		return
	}
	if status.Copy != nil && status.State == connectors.Snapshotting {
		caption = status.Copy.String()
		d.bars[i].SetCurrent(min(int64(status.Copy.Fraction()*barSteps), barSteps-1))
	}
	if d.captions[i].Store(new(strings.ReplaceAll(printable(caption), "\n", " "))); reached {
		d.bars[i].SetCurrent(barSteps)
	}
}

func (d *display) end() {
	for _, bar := range d.bars {
		bar.Abort(true)
	}
	if d.progress != nil {
		d.progress.Wait()
	}
}
