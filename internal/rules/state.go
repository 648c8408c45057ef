// Package rules holds the rules of a log, once, for the writer and the verifier.
// Both feed receipts to State.Apply, so the writer cannot sign what the verifier
// would refuse. There is no clock and no I/O here: a rule reads only the time of
// the receipt that it judges, and records come from a function that the caller gives.
package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"

	"github.com/counterfoil/counterfoil/receipt"
)

// A Source returns the record stored under a key, or nil if there is certainly none.
type Source func(key string) ([]byte, error)

// generation is how many records a State caches before it forgets the older ones. A
// verifier caches fewer: its records are mostly actions, which are large and keep
// their receipts' bytes alive.
func (s *State) generation() int {
	if s.spill != nil {
		return 1 << 10
	}
	return 4 << 10
}

// A State is all that the receipts so far imply. It is for one goroutine.
type State struct {
	Head   Head
	tree   *compact.Range
	tail   []byte // the leaves past the last full tile
	layout uint64 // in which the head is stored; 0 stands for 1
	// The head's openSet.
	fresh      freshSet
	listsInUse string

	source Source
	spill  func(key string, value []byte) // set for a verifier; see Replay
	// Set for a reader; see ReadAhead.
	getMany func(keys []string) ([][]byte, error)
	fetched map[string][]byte // read ahead, by fetch or during Prefetch
	// Decoded records, by how lately they were used. A value is never changed in
	// place, so a rule that fails half way leaves nothing behind.
	hot, cold map[string]cell
	staged    []change       // by the receipt being applied
	changed   map[string]any // set for a writer; see Changes
	err       error          // from source, during the call under way
	scratch   []byte
	grouped   grouping

	excerpted bool // it has the receipts of one action only; see Excerpt

	// Of the receipt being applied.
	now          time.Time
	listsChanged bool
	last         step
}

type cell struct {
	value   any // a pointer to a record; nil if there is none
	unsaved bool
}

type change struct {
	key   string
	value any
}

// Load returns a reader's view of the state that a store holds.
func Load(source Source) (*State, error) {
	s := Headless(source)
	return s, s.loadHead()
}

// Headless is [Load] without the head, which is most of the cost of a short read.
func Headless(source Source) *State { return &State{source: source, hot: map[string]cell{}} }

// Resume is Load for a writer. Changes says what to store next.
func Resume(source Source) (*State, error) {
	s, err := Load(source)
	s.changed = map[string]any{}
	return s, err
}

// Replay returns the state of an empty log. To bound its memory it passes
// records to spill, and expects source to return the last value for each key.
func Replay(source Source, spill func(key string, value []byte)) *State {
	return &State{source: source, spill: spill, hot: map[string]cell{}, tree: trees.NewEmptyRange(0)}
}

// Changes returns the records that have changed since it was last called. They
// stay in memory until the call after that, so the next batch can be built while
// they are being stored; from then on the source must return them.
func (s *State) Changes() map[string][]byte {
	out := make(map[string][]byte, len(s.changed)+1)
	for key, value := range s.changed {
		s.scratch = Encode(s.scratch[:0], value)
		out[key] = slices.Clone(s.scratch)
	}
	s.scratch = s.appendHead(s.scratch[:0])
	out[headKey] = slices.Clone(s.scratch)
	clear(s.changed)
	s.forget()
	return out
}

// Flush passes a verifier's head and all its unsaved records to spill, so that
// Replay and LoadHead can go on from them later.
func (s *State) Flush() {
	for _, cells := range []map[string]cell{s.cold, s.hot} {
		for key, c := range cells {
			if c.unsaved {
				s.spillOne(key, c.value)
				cells[key] = cell{value: c.value}
			}
		}
	}
	s.spill(headKey, s.appendHead(nil))
}

// peek returns a record that must not be changed, or nil. After an error it returns
// nil and sets s.err, which every exported method returns in place of its own verdict.
func peek[T any](s *State, key string) *T {
	for i := len(s.staged) - 1; i >= 0; i-- {
		if s.staged[i].key == key {
			return s.staged[i].value.(*T)
		}
	}
	c, ok := s.hot[key]
	if !ok {
		if c, ok = s.cold[key]; ok {
			delete(s.cold, key)
		} else if c.value, ok = read[T](s, key); !ok {
			return nil
		} else if c.value == nil && s.spill != nil { // not worth caching: a verifier's source is a local map
			return nil
		}
		s.hot[key] = c
	}
	if c.value == nil {
		return nil
	}
	return c.value.(*T)
}

// get is peek for a copy of the record.
func get[T any](s *State, key string) (record T, found bool) {
	if p := peek[T](s, key); p != nil {
		return *p, true
	}
	return record, false
}

// need is get for a record that other records say must be there.
func need[T any](s *State, key string) T {
	record, found := get[T](s, key)
	if !found && s.err == nil {
		s.err = fmt.Errorf("the record %s is missing", KeyName(key))
	}
	return record
}

func read[T any](s *State, key string) (value any, ok bool) {
	var err error
	data, fetched := s.fetched[key]
	if !fetched {
		data, err = s.source(key)
	}
	if err == nil && data != nil {
		if value = new(T); !Decode(data, value) {
			err = fmt.Errorf("the record %s cannot be read", KeyName(key))
		}
	}
	if err != nil && s.err == nil {
		s.err = err
	}
	return value, err == nil
}

func put[T any](s *State, key string, record T) {
	s.keep(key, &record)
}

// keep is put for a pointer to a record, which must not change afterwards.
func (s *State) keep(key string, record any) { s.staged = append(s.staged, change{key, record}) }

// finish ends a call: it keeps what was staged if all went well.
func (s *State) finish(err error) error {
	if s.err != nil {
		err, s.err = s.err, nil
	}
	if err == nil {
		for _, c := range s.staged {
			delete(s.cold, c.key)
			if s.spill != nil && isFinished(c.value) {
				delete(s.hot, c.key)
				s.spillOne(c.key, c.value)
				continue
			}
			s.hot[c.key] = cell{c.value, s.spill != nil}
			if s.changed != nil {
				s.changed[c.key] = c.value
			}
		}
	}
	s.staged = s.staged[:0]
	s.fresh.finish(err == nil)
	if s.changed == nil {
		s.forget()
	}
	return err
}

// isFinished reports whether a record that has just changed is unlikely to be read
// again. Spilling it at once, while the processor's cache holds it, is far cheaper.
func isFinished(record any) bool {
	switch record := record.(type) {
	case *identity, *attempt, *trail, *string:
		return true
	case *action:
		return record.Public.State == receipt.Succeeded && len(record.Seqs) <= 2 && record.Pages == 0
	}
	return false
}

func (s *State) spillOne(key string, record any) {
	s.scratch = Encode(s.scratch[:0], record)
	s.spill(key, s.scratch)
}

func (s *State) forget() {
	if len(s.hot) < s.generation() {
		return
	}
	for key, c := range s.cold {
		if c.unsaved {
			s.spillOne(key, c.value)
		}
	}
	clear(s.cold)
	if s.hot, s.cold = s.cold, s.hot; s.hot == nil {
		s.hot = make(map[string]cell, s.generation())
	}
}
