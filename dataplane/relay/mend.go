package relay

import (
	"cmp"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// mending is a repair: a pass over a table that sends the rows of some keys, and then deletes for those of them that it has not met.
type mending struct {
	topic string
	// keys has each that has been neither met nor changed.
	keys     map[string]format.Orphan
	position copyPosition
	done     chan bool
	// refused says that a row went to the dead letters instead.
	refused bool
}

// mend keeps no position in the checkpoint: a repair that is interrupted begins with a new comparison.
func (st *steward) mend(r *route, w *window, c chunk, change *event.Change) error {
	m := w.mending
	for _, change.After = range c.rows {
		key := r.encoder.AppendKey(nil, r.projection.Apply(change).After)
		if _, wrong := m.keys[string(key)]; !wrong || st.changedIn(w, r, change.After) {
			continue
		}
		delete(m.keys, string(key))
		before := r.deadLetters
		if err := st.sendRow(r, change, st.current); err != nil {
			return err
		}
		m.refused = m.refused || r.deadLetters > before
	}
	if !c.last && len(m.keys) > 0 {
		m.position = copyPosition{Cursor: c.cursor(change.After), UpTo: c.upTo}
		return nil
	}
	for key, orphan := range m.keys {
		st.cp.Serial++
		change.Position.Index = st.cp.Serial
		var err error
		orphan.Key = []byte(key)
		st.full = st.out.put(func(b *format.Batch) { err = r.encoder.AppendRemoval(b, change, orphan, time.Now()) })
		m.refused = m.refused || err != nil
		if err := cmp.Or(unlessRefused(err), st.relieve(st.current)); err != nil {
			return err
		}
	}
	st.mending = nil
	m.done <- true
	return nil
}
