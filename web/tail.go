package web

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/sse"
)

const (
	tailBacklog = 20
	// A person can follow no more than this many of the newest events, this often.
	tailRun, tailPace = 25, 250 * time.Millisecond
)

// streamTail sends each event as an element of the tail's list. It ends with a problem, which is
// final unless the browser should try again.
func streamTail(v *visit) error {
	stream := sse.Begin(v.w)
	tail, err := v.service.Tails.Open(v.ctx, v.caller, v.connectorPath(), connectors.Tail{Tables: v.chosenTables(), Last: tailBacklog})
	if err == nil {
		tail.Skim = true
		stream.Send("ready", nil)
		err = follow(v.ctx, tail, stream)
	}
	p := v.problemOf(err)
	final := p.status < http.StatusInternalServerError && p.status != http.StatusConflict && p.status != http.StatusTooManyRequests
	stream.Send(either(final, "ended", "waiting"), []byte(cmp.Or(p.message, p.faults.Error())))
	return nil
}

func follow(ctx context.Context, tail *controlplane.Tail, stream sse.Stream) error {
	var run []connectors.Event
	var last connectors.Event
	return tail.Each(ctx, func() error {
		for _, event := range run {
			var item bytes.Buffer
			if err := tailItem(event, event.Change()).Render(ctx, &item); err != nil {
				return err
			}
			stream.Send("", item.Bytes())
		}
		err := stream.Flush()
		if len(run) > 0 {
			time.Sleep(tailPace)
		}
		run = run[:0]
		return err
	}, func(event connectors.Event) {
		// A tombstone says nothing beyond its delete, but a transform can leave it in place of that.
		if event.Value != nil || last.Change().Op != connectors.Deleted {
			run = append(run[max(len(run)-tailRun+1, 0):], event)
		}
		last = event
	})
}

// gist names an update's changed columns, if it tells of them.
func gist(change connectors.Change) string {
	var names []string
	for _, column := range change.Columns {
		if column.Changed() {
			names = append(names, column.Name)
		}
	}
	return strings.Join(names, ", ")
}
