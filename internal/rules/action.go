package rules

import (
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// pageSize bounds the list of receipts in an action's record, so that a long
// history does not make each new receipt dearer.
const pageSize = 64

// maxOutcomes is how many of an action's newest outcomes can be cosigned.
const maxOutcomes = 16

// An action is the record kept under an action_ref. Its state is as the last
// receipt left it: pending may since have lapsed.
type action struct {
	Public receipt.Action
	// Timestamp is the preimage's, unless that is the time of the first claim.
	Timestamp string
	Given     bool // the preimage holds the caller's values as they are
	Declines  int
	Declined  bool // the latest attempt is counted in Declines
	Secret    string
	// Reports are short digests of the latest attempt's first outcomes.
	Reports []string
	// Outcomes are the hashes of the newest outcomes and findings, to cosign.
	Outcomes []outcome
	// Facts are short digests of its deliveries, clearings and cosignatures.
	Facts      []string
	Period     string // of its mandate, in which it was authorized
	Vouched    bool   // by a trusted cosigner
	Blamed     bool   // it has been disputed
	Refunded   bool   // its own agent has claimed to reverse it
	Dispatched bool   // in the latest attempt
	Fixed      bool   // an authorization has fixed its amount
	// Checked is the seq of the last receipt that showed what a restore had lost of it.
	Checked int64
	// Seqs are the newest receipts about the action; Pages full lists came before.
	Seqs  []int64
	Pages int

	// Of the latest attempt; see placeUnder.
	Above    []drawnOn
	Watchers []watcher
	// Succeeded is the log's latest time when it last became succeeded, if it has watchers.
	Succeeded time.Time
	// OpenReruns are the reruns in a trial log that may have taken effect.
	OpenReruns int64
}

type outcome struct {
	ID      string
	Success bool
}

// inFlight reports whether a signed payment of the action can still settle.
func (a *action) inFlight(now time.Time) bool {
	return a.Public.Dispatch != nil && now.Before(a.Public.Dispatch.Expires)
}

func pageKey(ref string, page int) string { return pages.nth(actions.byDigest(ref)[1:], int64(page)) }

// StateAt returns an action's state as of a time: a lease that has ended leaves it unknown.
func StateAt(state receipt.Status, expires, now time.Time) receipt.Status {
	if state == receipt.Pending && !now.Before(expires) {
		return receipt.Unknown
	}
	return state
}

func (a *action) stateAt(now time.Time) receipt.Status {
	return StateAt(a.Public.State, a.Public.Expires, now)
}

func (a *action) at(now time.Time) receipt.Action {
	public := a.Public
	if public.State = a.stateAt(now); public.State != a.Public.State {
		public.Code = "lease_ended"
	}
	return public
}

// revise marks e as the last receipt that bore on the state.
func (a *action) revise(e *wire.Entry) {
	a.Public.Revision, a.Public.Updated = e.ID, e.Receipt.Time
}

// keepForCosigning notes an outcome or a finding that someone may cosign.
func (a *action) keepForCosigning(e *wire.Entry) {
	a.Outcomes = append(a.Outcomes[max(0, len(a.Outcomes)-(maxOutcomes-1)):],
		outcome{e.ID, e.Receipt.Status == receipt.Succeeded || e.Receipt.Status == receipt.Matched})
}

func noAction(ref string) error {
	return wire.Fault("no_action", "no action in the log has the action_ref %.64s", ref)
}

// action returns a record that must not be changed, or nil.
func (s *State) action(ref string) *action { return peek[action](s, actions.byDigest(ref)) }

// named returns an action that another record names.
func (s *State) named(ref string) *action {
	if a := s.action(ref); a != nil {
		return a
	}
	return new(need[action](s, actions.byDigest(ref)))
}

// update lets fn change the action that r is about.
func (s *State) update(r *receipt.Receipt, fn func(*action) error) error {
	before := s.action(r.Ref)
	if before == nil {
		return noAction(r.Ref)
	}
	a := *before
	if err := fn(&a); err != nil {
		return err
	}
	s.save(before, &a, r.Seq)
	return nil
}

// save stores an action after receipt seq, with all that follows from its state.
// It keeps a, which must not change afterwards.
func (s *State) save(before, a *action, seq int64) {
	a.Blamed = a.Blamed || a.Public.State == receipt.Disputed
	if before.Public.State != a.Public.State {
		if s.watch(before, a); a.Public.State == receipt.Disputed {
			s.blameAncestors(a, seq)
		}
		s.Head.tally(before.Public.State, -1)
		s.Head.tally(a.Public.State, +1)
		s.updateMarker(&before.Public, &a.Public)
	}
	s.addToIndexes(&before.Public, &a.Public)
	s.updateAccount(before, a)
	s.updateTrackRecord(before, a, seq)
	if len(a.Seqs) == pageSize {
		put(s, pageKey(a.Public.Ref, a.Pages), a.Seqs)
		a.Seqs, a.Pages = nil, a.Pages+1
	}
	a.Seqs = append(a.Seqs, seq)
	s.keep(actions.byDigest(a.Public.Ref), a)
	s.last = step{before, a, seq}
}

func (h *Head) tally(state receipt.Status, n int64) {
	switch state {
	case "":
		h.Actions -= n
	case receipt.Succeeded:
		h.Succeeded += n
	case receipt.Failed:
		h.Failed += n
	}
}

// Action returns an action as of a time, or a fault with the code no_action.
func (s *State) Action(ref string, now time.Time) (receipt.Action, error) {
	a := s.action(ref)
	if a == nil {
		return receipt.Action{}, s.finish(noAction(ref))
	}
	return a.at(now), s.finish(nil)
}

// Actions calls fn with each of some actions as of a time, until fn returns false.
func (s *State) Actions(refs []string, now time.Time, fn func(receipt.Action) bool) error {
	for some := range slices.Chunk(refs, readAhead) {
		s.fetch(len(some), func(i int) string { return actions.byDigest(some[i]) })
		for _, ref := range some {
			a := s.named(ref)
			if err := s.finish(nil); err != nil || !fn(a.at(now)) {
				return err
			}
		}
	}
	return nil
}

// History returns the seq of each receipt about an action, in order.
func (s *State) History(ref string) ([]int64, error) {
	a := s.action(ref)
	if a == nil {
		return nil, s.finish(noAction(ref))
	}
	var older []int64
	for page := range a.Pages {
		older = append(older, need[[]int64](s, pageKey(ref, page))...)
	}
	return slices.Concat(older, a.Seqs), s.finish(nil)
}

// A step is the last change to an action, by the receipt with that seq. A verifier's
// state keeps it because the record itself may be in the temporary file already.
type step struct {
	before, after *action
	seq           int64
}

// Step gives the action that r is about, as it was just before r and as r left it,
// both at r's time. r must be the receipt that a verifier's state has just accepted.
// Before its first receipt an action has no State.
func (s *State) Step(r *receipt.Receipt, before, after *receipt.Action) (err error) {
	if s.isLast(r) {
		*before, *after = s.last.before.at(r.Time), s.last.after.at(r.Time)
		return nil
	}
	*after, err = s.Action(r.Ref, r.Time)
	*before = *after
	return err
}

// AgentOf returns the agent of the action that Step would give.
func (s *State) AgentOf(r *receipt.Receipt) (string, error) {
	if s.isLast(r) {
		return s.last.after.Public.Intent.Agent, nil
	}
	a, err := s.Action(r.Ref, r.Time)
	return a.Intent.Agent, err
}

func (s *State) isLast(r *receipt.Receipt) bool {
	return s.last.seq == r.Seq && s.last.after != nil && s.last.after.Public.Ref == r.Ref
}
