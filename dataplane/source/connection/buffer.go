package connection

import "slices"

// Buffer holds one message at a time, and has a large one allowed first. The zero Buffer allows any.
type Buffer struct {
	Allow Allowance

	data    []byte
	release func()
}

// Resize returns the buffer at a length, with what it held. It fails with ErrNoMemory.
func (b *Buffer) Resize(length int) ([]byte, error) {
	if length > LargeMessageBytes && b.Allow != nil {
		b.giveBack()
		b.release = b.Allow(length)
		if b.release == nil {
			return nil, ErrNoMemory
		}
	}
	b.data = slices.Grow(b.data, max(length-len(b.data), 0))[:length]
	return b.data, nil
}

// Release empties the buffer, and frees its memory if that was large.
func (b *Buffer) Release() {
	if len(b.data) > LargeMessageBytes {
		b.data = nil
	}
	b.data = b.data[:0]
	b.giveBack()
}

func (b *Buffer) giveBack() {
	if b.release != nil {
		b.release()
		b.release = nil
	}
}
