package spill

import (
	"encoding/binary"
	"io"
	"slices"
)

// A List keeps strings in order, in constant memory. Its zero value is empty.
type List struct{ items Buffer }

// Add appends an item.
func (l *List) Add(item string) {
	l.items.tail = append(binary.LittleEndian.AppendUint32(l.items.tail, uint32(len(item))), item...)
	l.items.trim(memoryLimit / 8) // a list is only read in order, so it gains little from memory
}

// Each calls fn with each item, until it returns an error. fn must not add to the list.
func (l *List) Each(fn func(string) error) error {
	in := l.items.buffered()
	var record []byte
	for offset := int64(0); offset < l.items.Size(); offset += int64(len(record)) {
		header, err := in.Peek(4)
		if err != nil {
			return unusable(err)
		}
		size := 4 + int(binary.LittleEndian.Uint32(header))
		record = slices.Grow(record[:0], size)[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return unusable(err)
		}
		if err := fn(string(record[4:])); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the temporary file.
func (l *List) Close() { l.items.Close() }
