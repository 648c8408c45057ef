package verify

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Verdict is what a check came to.
type Verdict string

// The verdicts. Only Valid is a pass.
const (
	Valid      Verdict = "valid"      // under the auditor's key
	Invalid    Verdict = "invalid"    // changed, cut short, against the rules, or by another key
	Consistent Verdict = "consistent" // with itself; but no key was given, or it is a trial log
	Unchecked  Verdict = "unchecked"  // it could not be read, or is in a newer format
)

// A Report says what a check found. After a fault, its figures cover only the
// receipts before the fault, and are no evidence.
type Report struct {
	Valid   bool    `json:"valid"`
	Verdict Verdict `json:"verdict"`
	Error   *Error  `json:"error,omitzero"` // nil only when valid

	Name     string    `json:"name,omitzero"` // the last, if the log has had a successor
	Key      string    `json:"key,omitzero"`  // the first, as a C2SP verifier-key line
	Receipts int64     `json:"receipts"`      // the genesis counts
	First    time.Time `json:"first_time,omitzero"`
	Last     time.Time `json:"last_time,omitzero"`

	// Actions counts the actions in each state, as of the last receipt.
	Actions  map[receipt.Status]int64 `json:"actions"`
	Replays  int64                    `json:"replays"`
	Refusals int64                    `json:"refusals"`
	// ClockStepsBack counts receipts dated earlier than the one before. That is no fault.
	ClockStepsBack int64 `json:"clock_steps_back"`
	// Checkpoints are the sizes of the auditor's checkpoints that matched, in order.
	Checkpoints []int64 `json:"checkpoints,omitzero"`
	// HeldSince, while a restored log is on hold, is when what it may have forgotten begins.
	HeldSince time.Time `json:"held_since,omitzero"`

	// Mandates and Agents are counts. Accounts and TrackRecords are those of the
	// first hundred of each, recomputed from the receipts.
	Mandates     int64                 `json:"mandates,omitzero"`
	Agents       int64                 `json:"agents,omitzero"`
	Accounts     []receipt.Account     `json:"accounts,omitzero"`
	TrackRecords []receipt.TrackRecord `json:"track_records,omitzero"`

	// Trial says that the log enforced nothing.
	Trial bool `json:"trial,omitzero"`

	// Packet is set if the input is a packet that is valid or consistent. The
	// figures above then cover its receipts alone.
	Packet *Packet `json:"packet,omitzero"`
	// NotChecked says in plain words what a pass does not show.
	NotChecked []string `json:"not_checked,omitzero"`
}

// An Error is why an export did not pass. Cause may quote the export, so escape
// it before it goes to a terminal or a page.
type Error struct {
	// Line is where the value at fault starts, from 1; 0 if the fault is not in the export.
	Line  int64  `json:"line,omitzero"`
	Code  string `json:"code"` // stable; docs/spec/format.md lists the codes
	Cause string `json:"cause"`

	err error
}

// Error returns the cause, after the line if there is one.
func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

// Unwrap returns the underlying error, such as the reader's or the context's.
func (e *Error) Unwrap() error { return e.err }

// atLine turns err into an *Error at a line, unless it is nil or already one. An error
// that is not about the export's content, such as the reader's, gets the code "unreadable".
func atLine(line int64, err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	e := &Error{Line: line, Code: wire.Code(err), Cause: err.Error(), err: err}
	if e.Code == "" {
		e.Code = "unreadable"
	}
	return e
}

func verdictOf(e *Error) Verdict {
	switch {
	case e == nil:
		return Valid
	case e.Code == "no_key" || e.Code == "trial_log":
		return Consistent
	case e.Code == "unreadable" || e.Code == "unsupported":
		return Unchecked
	}
	return Invalid
}

func (p *replay) report(err error) *Report {
	head := &p.state.Head
	r := &Report{
		Name: head.Name, Receipts: p.receipts, First: p.past.Began, Last: head.Time,
		Replays: head.Replays, Refusals: head.Refusals, ClockStepsBack: p.past.StepsBack, Checkpoints: p.matched, Trial: head.Trial,
		Actions: map[receipt.Status]int64{
			receipt.Succeeded: head.Succeeded, receipt.Failed: head.Failed,
			receipt.Pending: 0, receipt.Unknown: 0, receipt.Disputed: 0,
		},
	}
	if head.Size > 0 {
		r.Key = keys.Public{Name: head.FirstName, Key: rules.PublicKey(head.FirstKey)}.String()
	}
	if openErr := p.state.Open(head.Time, func(a receipt.Action) { r.Actions[a.State]++ }); err == nil {
		err = openErr
	}
	if err == nil && p.shown == nil {
		err = p.addLedger(r)
	}
	if err == nil {
		r.Packet, r.NotChecked = p.shown, p.notChecked()
		if len(p.opts.Keys) == 0 {
			err = wire.Fault("no_key", "the file agrees with itself, but no key was given, so anyone could have made it")
		} else if head.Trial {
			err = wire.Fault("trial_log", "this is a trial log: it let every claim proceed, so it is no evidence that anything was enforced")
		}
	}
	r.Error, _ = errors.AsType[*Error](atLine(0, err))
	r.Valid, r.Verdict = r.Error == nil, verdictOf(r.Error)
	return r
}

// maxListed bounds each list in a report.
const maxListed = 100

func (p *replay) addLedger(r *Report) error {
	head := &p.state.Head
	if r.Mandates, r.Agents = head.Mandates, head.Agents; head.Hold != nil {
		r.HeldSince = head.Hold.Since
	}
	for n := range min(head.Mandates, maxListed) {
		account, err := p.state.NthAccount(n, head.Time)
		if err != nil {
			return err
		}
		r.Accounts = append(r.Accounts, account)
	}
	for n := range min(head.Agents, maxListed) {
		record, err := p.state.NthTrackRecord(n)
		if err != nil {
			return err
		}
		r.TrackRecords = append(r.TrackRecords, record)
	}
	return nil
}

func (p *replay) notChecked() (gaps []string) {
	if len(p.opts.Keys) == 0 {
		gaps = append(gaps, "who signed: the only key was the one in the file")
	}
	for _, key := range p.opts.Keys {
		if key.Name != "" && !p.wasNamed(key.Name) {
			gaps = append(gaps, fmt.Sprintf("that this is the log you meant: your key is named %.100q, and one key can sign many logs", key.Name))
		}
	}
	gaps = slices.Concat(gaps, p.gaps, p.agentGaps())
	bodies := "arguments and results, of which an export holds only digests"
	if p.shown != nil {
		bodies = "arguments and results that the packet holds only as digests"
		gaps = append(gaps,
			"the action's state in the log: a packet cannot show that none of its receipts is left out, or has come since",
			"whether the key has been retired: a packet cannot show that no rotation is left out",
			"the rules that involve other receipts (duplicates, shared provider ids, pauses, budgets): only an export shows them")
	}
	if p.saved > 0 && (len(p.matched) == 0 || p.saved > p.matched[len(p.matched)-1]) {
		gaps = append(gaps, fmt.Sprintf("whether the key holder dropped or rewrote receipts after the first %d, where your saved state ends", p.saved))
	} else if len(p.matched) > 0 {
		gaps = append(gaps, fmt.Sprintf("whether the key holder dropped or rewrote receipts after the first %d, where your checkpoints end", p.matched[len(p.matched)-1]))
	} else if len(p.opts.Checkpoints) == 0 {
		gaps = append(gaps, "whether the key holder dropped or rewrote receipts: no earlier checkpoint was given")
	}
	gaps = append(gaps,
		"whether outcomes and times are true: they are what the log was told, by its callers and its clock",
		"actions taken around the guard, which leave no receipt")
	if p.shown == nil || len(p.shown.Bodies) < 2 {
		gaps = append(gaps, bodies)
	}
	return gaps
}
