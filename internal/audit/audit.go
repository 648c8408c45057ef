// Package audit answers an auditor's questions beyond the verdict: what was legal but
// needs a look, who approved an action, and who vouches for its outcome. It follows one
// run of the verifier, and keeps its notes in the verifier's state, so they are saved
// and resumed with it. docs/auditors/audit.md is its manual.
package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// The keys of the audit's notes begin with one of these. The verifier has "p/" and "q/".
const (
	actionNote     = "a/" // by action_ref: a dossier
	approvalNote   = "b/" // by the approval's hash: an Approval
	successNote    = "c/" // by the hash of a report of success: which success that is
	cosignedNote   = "d/" // by success: the cosignatures on it
	cosignerNote   = "e/" // by key: it has cosigned a success
	mandateNote    = "f/" // by mandate: its current terms
	boundNote      = "g/" // by agent: it has had a mandate
	openNote       = "h/" // by what was loosened: the loosenings still in force
	effectNote     = "i/" // by the seq of a loosening: what came of it
	dayNote        = "j/" // by day, payee and money: the first and last success
	lineNote       = "k/" // by seq: the receipt's line
	callersNote    = "l/" // by name: what Remember was given
	ownerNote      = "m/" // by mandate: the key that endorsed it
	replacedNote   = "n/" // by the seq of a loosening: the terms that it replaced
	kindNote       = "o/" // by seq: the kind of a receipt whose line is kept
	forerunnerNote = "r/" // by agent: the mandates with which a new one is compared
	tieNote        = "t/" // by action_ref: what a statement showed of it
	versionNote    = "v/"
)

// An Audit follows the verifier through one export or packet. Give State to
// [verify.Read], and ask questions once that has returned a sound report.
type Audit struct {
	state      *verify.State
	memory     *memory.Memory
	resumed    int64      // receipts that came from a saved state
	lines      *spill.Map // the receipts of this run by seq, if they are wanted
	watchers   []func(*wire.Entry, *receipt.Action)
	remembered map[string]any
	scratch    []byte

	// Of the receipt that is being applied.
	step     step
	loosened []string

	// err is the first failure of the temporary files. It sticks, so that a note
	// that was lost never reads as one that was not made.
	err error
}

// New returns an audit of a log from its first receipt. Close it afterwards.
func New() *Audit {
	a := &Audit{state: new(verify.State), remembered: map[string]any{}}
	a.memory = (*memory.Memory)(a.state)
	a.memory.Observe((*observer)(a))
	return a
}

// State returns the verifier's state, for [verify.Options].
func (a *Audit) State() *verify.State { return a.state }

// Rules returns the state of the rules, which must only be read.
func (a *Audit) Rules() *rules.State { return a.memory.Rules() }

// Err returns the first failure to keep or read a note. Any answer given since is unsound.
func (a *Audit) Err() error { return a.err }

// Close removes the temporary files.
func (a *Audit) Close() {
	if a.lines != nil {
		a.lines.Close()
	}
	a.state.Close()
}

// Watch adds a function that sees each new receipt once it has passed, with its
// action as it then stands, or nil. It must keep neither.
func (a *Audit) Watch(fn func(*wire.Entry, *receipt.Action)) { a.watchers = append(a.watchers, fn) }

// EachAction calls fn with every action, in order, as it stands after the last receipt.
func (a *Audit) EachAction(fn func(*receipt.Action) error) error {
	return cmp.Or(a.memory.EachAction(fn), a.err)
}

// A stamp says which program saved an audit, and how many receipts its notes cover.
type stamp struct {
	Version string
	Size    int64
}

// Save writes the verifier's state with the audit's notes, for Resume in the same version of the program.
func (a *Audit) Save(w io.Writer, version string) error {
	for name, value := range a.remembered {
		data, err := json.Marshal(value)
		a.fail(err)
		a.memory.Note(callersNote+name, new(string(data)))
	}
	if a.err != nil {
		return a.err
	}
	a.memory.Note(versionNote, &stamp{version, a.Rules().Head.Size})
	return a.state.Save(w)
}

// Resume goes on from what Save wrote. It must come before any other call.
func (a *Audit) Resume(r io.Reader, version string) error {
	if err := a.state.Load(r); err != nil {
		return err
	}
	a.memory.Observe((*observer)(a))
	a.resumed = a.Rules().Head.Size
	switch saved := recall[stamp](a, versionNote); {
	case a.err != nil:
		return a.err
	case saved.Size != a.resumed:
		return errors.New("the state was saved by a program that keeps no notes for the audit")
	case saved.Version != version:
		return fmt.Errorf("%w (%.60s, and this is %s)", memory.ErrVersion, saved.Version, version)
	}
	return nil
}

// Resumed returns how many receipts came from a saved state.
func (a *Audit) Resumed() int64 { return a.resumed }

// Remember makes what value points to part of the saved state, as JSON. If the audit
// was resumed, it first fills value with what was saved under that name.
func (a *Audit) Remember(name string, value any) error {
	a.remembered[name] = value
	if a.resumed > 0 {
		saved := recall[string](a, callersNote+name)
		if err := json.Unmarshal([]byte(saved), value); err != nil {
			a.fail(fmt.Errorf("the saved state lacks the %s: %w", name, err))
		}
	}
	return a.err
}

func (a *Audit) fail(err error) { a.err = cmp.Or(a.err, err) }

// recall returns a note, or the zero value if there is none.
func recall[T any](a *Audit, key string) (note T) {
	_, err := a.memory.Recall(key, &note)
	a.fail(err)
	return note
}

// action returns an action as it stands now, with no State if the log has none such.
func (a *Audit) action(ref string) receipt.Action {
	action, err := a.Rules().Action(ref, a.Rules().Head.Time)
	if wire.Code(err) != "no_action" {
		a.fail(err)
	}
	return action
}

// A dossier is what the audit knows of an action beyond its record. Most actions are
// tried once, reported by their agent and raise no exception, and have none.
type dossier struct {
	// Retry is the hash of the latest attempt and Retried its time, unless it is the first.
	Retry    string
	Retried  time.Time
	Settled  time.Time // when it became a success, if isLate
	Vouchers []Voucher // of its present state; see Audit.Vouchers
	Under    []int64   // the loosenings that were in force for its latest attempt
	Compared bool      // it has succeeded once already, and was then compared with the others
	Noted    bool      // a report of its success has been noted; see noteSuccess
	Raised   []Code    // the exceptions that are raised only once for an action
}

// Date returns an action with the time by which it belongs to a period.
func (a *Audit) Date(action *receipt.Action) statement.Dated {
	var d dossier
	if action.Attempt > 1 || isLate(action) {
		d = recall[dossier](a, actionNote+action.Ref)
	}
	dated := statement.Date(action, d.Retried)
	dated.Settled = d.Settled
	return dated
}

// isLate reports whether an action last changed so long after its claim that an export may have come between.
func isLate(action *receipt.Action) bool { return action.Updated.Sub(action.Created) > time.Minute }

// observer is an Audit as the verifier's memory calls it.
type observer Audit

func (o *observer) Before(e *wire.Entry) (err error) {
	if r := &e.Receipt; r.Kind == receipt.KindMandate || r.Kind == receipt.KindControl {
		o.loosened, err = o.memory.Rules().Loosens(r)
	}
	return err
}

func (o *observer) After(e *wire.Entry) error {
	a, r := (*Audit)(o), &e.Receipt
	a.archive(e)
	var action *receipt.Action
	switch {
	case r.Ref != "":
		action = a.follow(e)
	case r.Kind == receipt.KindApproval:
		a.noteApproval(e)
	case a.memory.IsExcerpt(): // a packet leaves out the versions and controls in between
	case r.Kind == receipt.KindMandate:
		a.followMandate(r)
	case r.Kind == receipt.KindControl:
		a.followControl(r)
	}
	for _, fn := range a.watchers {
		fn(e, action)
	}
	return a.err
}

// A step is one receipt of an action, with the action before and after it.
type step struct {
	*wire.Entry
	before, after receipt.Action
	dossier       dossier
	changed       bool // the dossier
}

// follow returns the action after a receipt. It is good until the next.
func (a *Audit) follow(e *wire.Entry) *receipt.Action {
	r, s := &e.Receipt, &a.step
	s.Entry, s.dossier, s.changed = e, dossier{}, false
	err := a.Rules().Step(r, &s.before, &s.after)
	if a.fail(err); err != nil || r.Kind == receipt.KindReplay || r.Kind == receipt.KindRefusal {
		return &s.after
	}
	if r.Attempt != 1 {
		s.dossier = recall[dossier](a, actionNote+r.Ref)
	}
	if r.Attempt > 1 {
		s.dossier.Retry, s.dossier.Retried, s.changed = e.ID, r.Time, true
	}
	if s.before.State != receipt.Succeeded && s.after.State == receipt.Succeeded && isLate(&s.after) {
		s.dossier.Settled, s.changed = r.Time, true
	}
	s.noteVoucher()
	a.noteSuccess(s)
	a.countUnderLoosenings(s)
	for _, find := range finders {
		find(a, s)
	}
	if s.changed {
		a.memory.Note(actionNote+r.Ref, &s.dossier)
	}
	return &s.after
}

// Tie notes what a statement showed of a payment, for the next period's run.
// With Tied and Resumed, it makes an Audit a statement.Ties.
func (a *Audit) Tie(ref string, found statement.Tie) { a.memory.Note(tieNote+ref, &found) }

// Tied returns what Tie was last given for a payment, in this run or one that it resumes.
func (a *Audit) Tied(ref string) statement.Tie { return recall[statement.Tie](a, tieNote+ref) }
