package format

import (
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/tenants"
)

// Refusal says why a change cannot be sent.
type Refusal struct {
	// Reason holds no row data.
	Reason string
	// Key is the row's, without a schema, or nil if it has none that can be shown.
	Key []byte
	// Passing says that the cause is temporary, so that the same change may be sent later.
	Passing bool
}

func (r *Refusal) Error() string { return r.Reason }

// TooLarge returns the refusal of a record of some size.
func TooLarge(size, limit int) *Refusal {
	const reason = "it makes a record of at least %s, and maxRecordBytes is %s"
	return &Refusal{Reason: fmt.Sprintf(reason, tenants.Size(size), tenants.Size(limit))}
}

// end returns nil if all of the change's records are fit to send. Otherwise it removes them all from the batch,
// and returns the reason.
func (w *writer) end() error {
	if w.largest <= w.encoder.options.MaxRecordBytes && w.unfit == "" && w.failure == nil {
		return nil
	}
	w.out.Truncate(w.start)
	refusal, refused := errors.AsType[*Refusal](w.failure)
	switch {
	case w.unfit != "":
		refusal = &Refusal{Reason: w.unfit}
	case w.failure == nil:
		refusal = TooLarge(w.largest, w.encoder.options.MaxRecordBytes)
	case !refused:
		return w.failure
	}
	row := w.change.After
	if row == nil {
		row = w.change.Before
	}
	const longestKey = 1 << 10
	if row != nil && len(w.encoder.table.Key) > 0 {
		if key := w.encoder.appendBareKey(nil, row); len(key) <= longestKey {
			refusal.Key = key
		}
	}
	return refusal
}

// IsRefusal reports whether an error is a Refusal.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	return refused
}
