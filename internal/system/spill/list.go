package spill

import "encoding/binary"

// A List keeps strings in order, in constant memory. Its zero value is empty.
type List struct{ items Buffer }

// Add appends an item.
func (l *List) Add(item string) {
	l.items.tail = append(binary.LittleEndian.AppendUint32(l.items.tail, uint32(len(item))), item...)
	l.items.trim(memoryLimit / 8) // a list is only read in order, so it gains little from memory
}

// Each calls fn with each item, until it returns an error. fn must not add to the list.
func (l *List) Each(fn func(string) error) error {
	return l.items.each(1, func(_ int64, record []byte) error { return fn(string(record[4:])) })
}

// Close removes the temporary file.
func (l *List) Close() { l.items.Close() }
