package spill

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Each calls fn with every key and its last value, until it returns an error. The
// bytes are good only during the call, and fn must not change the map.
func (m *Map) Each(fn func(key, value []byte) error) error {
	if m.err != nil {
		return unusable(m.err)
	}
	return m.records.each(2, func(offset int64, record []byte) error {
		keyEnd := headerSize + int(binary.LittleEndian.Uint32(record))
		if key := record[headerSize:keyEnd]; m.indexed(string(key), offset) {
			return fn(key, record[keyEnd:])
		}
		return nil
	})
}

// indexed reports whether the record at offset is the last that was put under key.
func (m *Map) indexed(key string, offset int64) bool {
	hash := m.hash(key)
	s := &m.shards[hash%shards]
	for i := s.home(hash >> offsetBits); s.slots[i] != 0; i = s.next(i) {
		if s.slots[i].offset() == offset {
			return true
		}
	}
	return false
}

func unusable(err error) error { return fmt.Errorf("the temporary file cannot be used: %w", err) }

// each calls fn with every record in the buffer, to which nothing may be appended meanwhile.
// A record starts with the lengths of its parts, four bytes each.
func (b *Buffer) each(parts int, fn func(offset int64, record []byte) error) error {
	in := bufio.NewReaderSize(b.Reader(), int(min(b.Size(), 256<<10)))
	var record []byte
	for offset := int64(0); offset < b.Size(); offset += int64(len(record)) {
		header, err := in.Peek(4 * parts)
		if err != nil {
			return unusable(err)
		}
		size := len(header)
		for i := range parts {
			size += int(binary.LittleEndian.Uint32(header[4*i:]))
		}
		record = slices.Grow(record[:0], size)[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return unusable(err)
		}
		if err := fn(offset, record); err != nil {
			return err
		}
	}
	return nil
}
