// Package memory holds all that a verifier knows after some receipts of a log, and
// saves it to a file from which a later run can go on. The audit keeps its notes here
// too, so that one file covers both.
package memory

import (
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Memory is for one goroutine at a time. Its zero value knows no receipt yet.
// Most of it lies in temporary files, which Close removes.
type Memory struct {
	records *spill.Map // the rules' records, and notes
	state   *rules.State
	lists   [listCount]spill.List
	past    Past

	observer   Observer
	excerpt    bool
	unfinished bool // the last input did not pass, so the records may be part of a forgery
	scratch    []byte
}

// Past is what the verifier needs of earlier receipts, beyond the state of the rules.
type Past struct {
	Eras      []Era
	Losses    []Loss
	Began     time.Time
	StepsBack int64
	// Checkpoint is the signed note that ended the last export.
	Checkpoint string
}

// An Era is a stretch of the log under one key and one name. A rotation or a restore
// begins a new one, and From is the log's size just after that receipt.
type Era struct {
	From      int64
	Key, Name string
}

// A Loss is a restore which declares that the log cannot extend a checkpoint.
type Loss struct {
	Seq        int64
	Checkpoint string
}

// An Observer follows the receipts. An error from either method stops the check.
type Observer interface {
	// Before sees a receipt that the rules may yet refuse, and the state without it.
	Before(*wire.Entry) error
	// After sees it once the rules have accepted it. The entry will be reused.
	After(*wire.Entry) error
}

// A List names one of the lists that a memory keeps in order.
type List int

// The lists.
const (
	Actions    List = iota // the action_ref of each, in order of its first receipt
	Exceptions             // the audit's
	Kept                   // the seqs of the receipts that the audit keeps for later runs
	listCount
)

// Rules returns the state of the rules.
func (m *Memory) Rules() *rules.State {
	if m.state == nil {
		m.records = spill.New()
		m.state = rules.Replay(m.records.Get, m.records.Put)
	}
	return m.state
}

// Past returns the verifier's own facts, which it may change.
func (m *Memory) Past() *Past { return &m.past }

// List returns one of the lists.
func (m *Memory) List(l List) *spill.List { return &m.lists[l] }

// Observe sets the one observer.
func (m *Memory) Observe(o Observer) { m.observer = o }

// Begin starts on an input, and fails if the one before did not pass.
func (m *Memory) Begin() error {
	if m.unfinished {
		return errUnfinished
	}
	m.unfinished = true
	return nil
}

var errUnfinished = errors.New("the state is not that of an export that passed")

// Passed records that a whole export has passed, up to this signed checkpoint.
func (m *Memory) Passed(checkpoint []byte) {
	m.unfinished, m.past.Checkpoint = false, string(checkpoint)
}

// Apply runs the rules on the next receipt of an export.
func (m *Memory) Apply(e *wire.Entry) error { return m.observed(e, m.Rules().Apply) }

// Excerpt runs the rules on the next receipt of a packet.
func (m *Memory) Excerpt(e *wire.Entry) error {
	m.excerpt = true
	return m.observed(e, m.Rules().Excerpt)
}

// IsExcerpt reports whether the receipts come from a packet, and so leave others out.
func (m *Memory) IsExcerpt() bool { return m.excerpt }

func (m *Memory) observed(e *wire.Entry, apply func(*wire.Entry) error) error {
	if m.observer == nil {
		return apply(e)
	}
	if err := m.observer.Before(e); err != nil {
		return err
	}
	if err := apply(e); err != nil {
		return err
	}
	return m.observer.After(e)
}

// EachAction calls fn with each action in the list Actions, as it stands after the last receipt.
func (m *Memory) EachAction(fn func(*receipt.Action) error) error {
	state := m.Rules()
	return m.lists[Actions].Each(func(ref string) error {
		a, err := state.Action(ref, state.Head.Time)
		if err != nil {
			return err
		}
		return fn(&a)
	})
}

// Note keeps the value that note points to. The key must begin with a lower-case
// letter and a slash, which keeps it apart from those of the rules.
func (m *Memory) Note(key string, note any) {
	m.Rules()
	m.scratch = rules.Encode(m.scratch[:0], note)
	m.records.Put(key, m.scratch)
}

// Recall reads a note into the zero value that note points to, if there is one.
func (m *Memory) Recall(key string, note any) (found bool, err error) {
	m.Rules()
	data, err := m.records.Get(key)
	if err == nil && data != nil && !rules.Decode(data, note) {
		err = fmt.Errorf("the note %q cannot be read", key)
	}
	return data != nil && err == nil, err
}

// Close removes the temporary files, and forgets everything.
func (m *Memory) Close() {
	if m.records != nil {
		m.records.Close()
	}
	for i := range m.lists {
		m.lists[i].Close()
	}
	*m = Memory{}
}
