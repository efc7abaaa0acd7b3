package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/internal/lib/sse"
)

const (
	// tailBacklog is how many of the records that exist already a tail begins with.
	tailBacklog = 20
	// A person can follow only so much, so the tail sends at most the newest tailBatch events once every tailPace.
	tailBatch = 25
	tailPace  = 250 * time.Millisecond
)

// streamTail sends each event as an element of the tail's list, as server-sent events.
// The last one says why the tail has ended, and whether the browser should try again.
func streamTail(r *request) error {
	stream := sse.Begin(r.w)
	p := r.problemOf(followTail(r, stream))
	mayClear := p.status >= http.StatusInternalServerError ||
		p.status == http.StatusConflict ||
		p.status == http.StatusTooManyRequests
	stream.Send(either(mayClear, "waiting", "ended"), []byte(cmp.Or(p.message, p.faults.Error())))
	return nil
}

// followTail returns why the tail has ended, which is never nil.
func followTail(r *request, stream sse.Stream) error {
	wanted := connectors.Tail{Tables: chosenTables(r), Last: tailBacklog}
	tail, err := r.service.Tails.Open(r.ctx, r.caller, r.connectorPath(), wanted)
	if err != nil {
		return err
	}
	tail.Skim = true
	stream.Send("ready", nil)

	var buffer tailBuffer
	flush := func() error { return sendEvents(r.ctx, stream, buffer.take()) }
	return tail.Each(r.ctx, flush, buffer.add)
}

// sendEvents flushes even if there are no events. After any, it waits for tailPace.
func sendEvents(ctx context.Context, stream sse.Stream, events []connectors.Event) error {
	for _, event := range events {
		var item bytes.Buffer
		if err := tailItem(event, event.Change()).Render(ctx, &item); err != nil {
			return fmt.Errorf("render event: %w", err)
		}
		stream.Send("", item.Bytes())
	}
	if err := stream.Flush(); err != nil {
		return err
	}
	if len(events) > 0 {
		retry.Sleep(ctx, tailPace)
	}
	return nil
}

// tailBuffer keeps the newest events that are worth showing.
type tailBuffer struct {
	events   []connectors.Event
	previous connectors.Event
}

func (b *tailBuffer) add(event connectors.Event) {
	// A tombstone that follows its delete adds nothing. Any other is shown, since a transform can drop the delete.
	repeatsDelete := event.Value == nil && b.previous.Change().Op == connectors.Deleted
	b.previous = event
	if repeatsDelete {
		return
	}
	if len(b.events) == tailBatch {
		b.events = b.events[1:]
	}
	b.events = append(b.events, event)
}

// take returns the events, oldest first, and empties the buffer.
func (b *tailBuffer) take() []connectors.Event {
	events := b.events
	b.events = nil
	return events
}

// changedColumns names an update's changed columns, if the record shows which they are.
func changedColumns(change connectors.Change) string {
	var names []string
	for _, column := range change.Columns {
		if column.Changed() {
			names = append(names, column.Name)
		}
	}
	return strings.Join(names, ", ")
}
