// Package spill holds bytes that may outgrow memory, for as long as one piece of work lasts.
package spill

import (
	"errors"
	"io"
	"os"
)

// memoryBytes is how much a File holds before it writes to disk.
const memoryBytes = 256 << 10

// File is a temporary file, written at its end. The zero File is empty and ready. A small one never touches the disk.
// A large one is unlinked at once, so that even a crash leaves nothing behind. It is not safe for concurrent use.
type File struct {
	disk     *os.File
	diskSize int64
	// tail follows what is on disk. One Append is never split between the two.
	tail []byte
	// next is the offset of the next Read.
	next int64
}

// Span is the place of some bytes in a File.
type Span struct{ At, Size int64 }

// Size returns how many bytes it has.
func (f *File) Size() int64 { return f.diskSize + int64(len(f.tail)) }

// Memory returns how much memory it takes.
func (f *File) Memory() int { return cap(f.tail) }

// Append adds data, and returns its place.
func (f *File) Append(data []byte) (Span, error) {
	span := Span{f.Size(), int64(len(data))}
	f.tail = append(f.tail, data...)
	if len(f.tail) < memoryBytes {
		return span, nil
	}
	return span, f.flush()
}

func (f *File) flush() error {
	if f.disk == nil {
		disk, err := os.CreateTemp("", "headgate-")
		if err != nil {
			return err
		}
		if err := os.Remove(disk.Name()); err != nil {
			return errors.Join(err, disk.Close())
		}
		f.disk = disk
	}
	n, err := f.disk.WriteAt(f.tail, f.diskSize)
	f.diskSize += int64(n)
	f.tail = f.tail[:0]
	if cap(f.tail) > 4*memoryBytes {
		f.tail = nil
	}
	return err
}

// Bytes returns a copy of what Append put at a span.
func (f *File) Bytes(span Span) ([]byte, error) {
	data := make([]byte, span.Size)
	_, err := f.readAt(data, span.At)
	return data, err
}

func (f *File) readAt(data []byte, at int64) (int, error) {
	if at >= f.diskSize {
		return copy(data, f.tail[at-f.diskSize:]), nil
	}
	return f.disk.ReadAt(data[:min(int64(len(data)), f.diskSize-at)], at)
}

// Write is Append as an io.Writer.
func (f *File) Write(data []byte) (int, error) {
	_, err := f.Append(data)
	return len(data), err
}

// Read reads the file from its start, and may alternate with Write.
func (f *File) Read(data []byte) (int, error) {
	if f.next == f.Size() {
		return 0, io.EOF
	}
	n, err := f.readAt(data, f.next)
	f.next += int64(n)
	return n, err
}

// Truncate drops all that follows a size, and has Read begin at the start again.
func (f *File) Truncate(size int64) error {
	f.next = 0
	if size >= f.diskSize {
		f.tail = f.tail[:size-f.diskSize]
		return nil
	}
	f.tail = f.tail[:0]
	f.diskSize = size
	return f.disk.Truncate(size)
}

// Close frees the disk, and leaves the File empty.
func (f *File) Close() {
	if f.disk != nil {
		_ = f.disk.Close() // Nothing in it is wanted any more.
	}
	*f = File{}
}
