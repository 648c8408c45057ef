package spill

import (
	"encoding/binary"
	"fmt"
)

// A List keeps strings in order, in constant memory. Its zero value is empty.
type List struct{ items Buffer }

// Add appends an item.
func (l *List) Add(item string) {
	l.items.tail = append(binary.LittleEndian.AppendUint32(l.items.tail, uint32(len(item))), item...)
	l.items.trim()
}

// Each calls fn with each item, until it returns an error.
func (l *List) Each(fn func(string) error) error {
	for offset := int64(0); offset < l.items.Size(); {
		item, err := l.items.read(offset, 4)
		if err == nil {
			item, err = l.items.read(offset+4, int(binary.LittleEndian.Uint32(item)))
		}
		if err != nil {
			return fmt.Errorf("the temporary file cannot be used: %w", err)
		}
		if err := fn(string(item)); err != nil {
			return err
		}
		offset += 4 + int64(len(item))
	}
	return nil
}

// Close removes the temporary file.
func (l *List) Close() { l.items.Close() }
