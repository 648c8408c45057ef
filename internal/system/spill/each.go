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
	in := m.records.buffered()
	var record []byte
	for offset := int64(0); offset < m.records.Size(); offset += int64(len(record)) {
		header, err := in.Peek(headerSize)
		if err != nil {
			return unusable(err)
		}
		keyEnd := headerSize + int(binary.LittleEndian.Uint32(header))
		size := keyEnd + int(binary.LittleEndian.Uint32(header[4:]))
		record = slices.Grow(record[:0], size)[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return unusable(err)
		}
		if key := record[headerSize:keyEnd]; m.indexed(string(key), offset) {
			if err := fn(key, record[keyEnd:]); err != nil {
				return err
			}
		}
	}
	return nil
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

// buffered reads all that the buffer holds. Nothing may be appended meanwhile.
func (b *Buffer) buffered() *bufio.Reader {
	return bufio.NewReaderSize(b.Reader(), int(min(b.Size(), 256<<10)))
}

func unusable(err error) error { return fmt.Errorf("the temporary file cannot be used: %w", err) }
