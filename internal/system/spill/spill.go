// Package spill holds more than memory should, in a temporary file: a Buffer of
// bytes, and a List and a Map on top of it.
package spill

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"
)

const (
	// Shards grow one at a time, so growing never holds the index twice.
	shards     = 1024
	tagBits    = 24
	offsetBits = 64 - tagBits
	headerSize = 8 // the lengths of a record's key and value
)

// A slot is a tag from the key's hash above the record's offset plus one; 0 is
// free. The tag alone places a slot in its shard, so growing reads no key.
type slot uint64

func (s slot) tag() uint64   { return uint64(s) >> offsetBits }
func (s slot) offset() int64 { return int64(s&(1<<offsetBits-1)) - 1 }

type shard struct {
	slots []slot
	used  int
}

func (s *shard) home(tag uint64) int { return int(tag * uint64(len(s.slots)) >> tagBits) }

func (s *shard) next(i int) int {
	if i++; i < len(s.slots) {
		return i
	}
	return 0
}

// makeRoom keeps the shard less than seven eighths full.
func (s *shard) makeRoom() {
	if (s.used+1)*8 < len(s.slots)*7 {
		return
	}
	old := s.slots
	s.slots = slices.Grow([]slot(nil), len(old)+len(old)/5+8)
	s.slots = s.slots[:cap(s.slots)]
	for _, taken := range old {
		if taken != 0 {
			i := s.home(taken.tag())
			for s.slots[i] != 0 {
				i = s.next(i)
			}
			s.slots[i] = taken
		}
	}
}

// A Map keeps only an index of about ten bytes a key in memory. It is for one goroutine.
type Map struct {
	hash    func(string) uint64
	shards  [shards]shard
	records Buffer
	err     error
}

// New returns an empty map. Its hash is seeded, so no input can be made to collide.
func New() *Map {
	seed := maphash.MakeSeed()
	return &Map{hash: func(key string) uint64 { return maphash.String(seed, key) }}
}

// Put stores a copy of value. If it fails, every later Get fails, so that a lost
// record never reads as an absent one.
func (m *Map) Put(key string, value []byte) {
	offset := m.records.Size()
	if offset+1 >= 1<<offsetBits {
		m.err = errors.New("it is past the limit of 1 TiB")
	}
	hash := m.hash(key)
	s := &m.shards[hash%shards]
	s.makeRoom()
	i, _ := m.find(s, hash, key)
	if m.err != nil {
		return
	}
	if s.slots[i] == 0 {
		s.used++
	}
	s.slots[i] = slot(hash>>offsetBits<<offsetBits) | slot(offset+1)
	tail := binary.LittleEndian.AppendUint32(m.records.tail, uint32(len(key)))
	tail = binary.LittleEndian.AppendUint32(tail, uint32(len(value)))
	m.records.tail = append(append(tail, key...), value...)
	m.records.trim(memoryLimit)
}

// Get returns the last value put under key, or nil if there is none.
func (m *Map) Get(key string) (value []byte, err error) {
	hash := m.hash(key)
	if s := &m.shards[hash%shards]; s.used > 0 {
		_, value = m.find(s, hash, key)
	}
	if m.err != nil {
		return nil, unusable(m.err)
	}
	return slices.Clone(value), nil
}

// find returns key's slot and value, or else the free slot where it belongs.
func (m *Map) find(s *shard, hash uint64, key string) (i int, value []byte) {
	tag := hash >> offsetBits
	for i = s.home(tag); s.slots[i] != 0 && m.err == nil; i = s.next(i) {
		if s.slots[i].tag() == tag {
			if value, m.err = m.valueAt(s.slots[i].offset(), key); value != nil {
				break
			}
		}
	}
	return i, value
}

// valueAt returns nil if the record at offset has another key.
func (m *Map) valueAt(offset int64, key string) ([]byte, error) {
	header, err := m.records.read(offset, headerSize)
	if err != nil || int(binary.LittleEndian.Uint32(header)) != len(key) {
		return nil, err
	}
	record, err := m.records.read(offset, headerSize+len(key)+int(binary.LittleEndian.Uint32(header[4:])))
	if err != nil || string(record[headerSize:][:len(key)]) != key {
		return nil, err
	}
	return record[headerSize+len(key):], nil
}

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

// Close removes the temporary file.
func (m *Map) Close() { m.records.Close() }
