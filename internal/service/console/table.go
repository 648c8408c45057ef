package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// A scratch file holds what the index keeps for each action, mandate or agent, so that
// memory has only some ten bytes for each record.
type scratch struct {
	records *spill.Map
	err     error // the first failure. It sticks, and the index answers nothing more
}

func (s *scratch) get(key string) []byte {
	data, err := s.records.Get(key)
	s.err = cmp.Or(s.err, err)
	return data
}

// A table is the records of one type in a scratch file, under a prefix of its own.
type table[T any] struct {
	*scratch
	prefix string
}

// get returns the zero value for a key that has none.
func (t table[T]) get(key string) (value T) {
	if data := t.scratch.get(t.prefix + key); data != nil {
		t.err = cmp.Or(t.err, json.Unmarshal(data, &value))
	}
	return value
}

func (t table[T]) put(key string, value T) {
	data, err := json.Marshal(value)
	t.err = cmp.Or(t.err, err)
	t.records.Put(t.prefix+key, data)
}

// lists are named lists that only grow. Each item is a record, so a long one costs no more to add to.
type lists[T any] struct {
	lengths table[int]
	items   table[T]
}

func newLists[T any](s *scratch, prefix string) lists[T] {
	return lists[T]{table[int]{s, prefix + "#"}, table[T]{s, prefix + "/"}}
}

func (l lists[T]) len(name string) int { return l.lengths.get(name) }

func (l lists[T]) at(name string, i int) T { return l.items.get(strconv.Itoa(i) + " " + name) }

// add returns the item's place.
func (l lists[T]) add(name string, item T) int {
	i := l.len(name)
	l.items.put(strconv.Itoa(i)+" "+name, item)
	l.lengths.put(name, i+1)
	return i
}

// newest returns a window of a list that counts from its end, newest first.
func (l lists[T]) newest(name string, w window) (items []T) {
	for n, i := l.len(name), w.From; i < min(w.To, n); i++ {
		items = append(items, l.at(name, n-1-i))
	}
	return items
}

// latest returns the last n items of a list, in their order.
func (l lists[T]) latest(name string, n int) []T {
	items := l.newest(name, window{To: n})
	slices.Reverse(items)
	return items
}
