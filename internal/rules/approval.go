package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// maxWaiting bounds what one agent can put before its approvers.
	maxWaiting = 1000
	// requestLife is how long a request waits. A claim after that asks anew.
	requestLife = 7 * 24 * time.Hour
)

type waiter struct {
	Fingerprint string
	Until       time.Time
}

// waiting returns a copy of the list of an agent's requests that still wait.
func (s *State) waiting(agent string, now time.Time) []waiter {
	list, _ := get[[]waiter](s, waitingLists.byText(agent))
	return slices.DeleteFunc(slices.Clone(list), func(w waiter) bool { return !now.Before(w.Until) })
}

// approve holds a ruling back unless this one intent has a valid approval.
func (s *State) approve(m *receipt.Mandate, why string, r *receipt.Receipt, fingerprint string, ruling *Ruling) {
	req, found := get[receipt.Request](s, requests.byDigest(fingerprint))
	current := found && req.Grant.Mandate == m.ID
	if current && r.Time.Before(req.Expires) && req.State == receipt.Approved && slices.Contains(m.Approvers, req.Approver) && !less(req.Grant.Amount, ruling.grant.Amount) {
		ruling.grant.Reason, ruling.grant.Approval = "approved", req.Approval
		return
	}
	ruling.Answer, ruling.Code, ruling.Limit = Denied, "awaiting_approval", &receipt.Limit{Mandate: m.ID, Name: why}
	ruling.Reason = fmt.Sprintf("mandate %s needs a person to approve this action (%s); wait for the decision", m.ID, why)
	switch waiting := s.waiting(m.Agent, r.Time); {
	case current && slices.ContainsFunc(waiting, func(w waiter) bool { return w.Fingerprint == fingerprint }):
		ruling.Request = req.ID
	case len(waiting) >= maxWaiting:
		ruling.Code, ruling.Reason = "over_limit", fmt.Sprintf("%d actions of this agent wait for approval, which is the limit; wait for them", len(waiting))
	default:
		ruling.Writes, ruling.grant.Reason = receipt.KindRequest, why
	}
}

// request keeps the newest request for an intent under its fingerprint, and the
// fingerprints of those that wait under their agent.
func (s *State) request(e *wire.Entry) error {
	r := &e.Receipt
	fingerprint := wire.Fingerprint(r)
	if _, err := s.justify(r, fingerprint); err != nil {
		return err
	}
	put(s, requests.byDigest(fingerprint), receipt.Request{ID: e.ID, Fingerprint: fingerprint, Seq: r.Seq, Time: r.Time,
		Intent: *r.Intent, Grant: *r.Grant, State: receipt.Pending})
	put(s, requestIDs.byDigest(e.ID), fingerprint)
	s.changeAgent(r.Intent.Agent, func(a *agent) { a.Asked = true })
	s.setWaiting(r.Intent.Agent, fingerprint, r.Time, true)
	return nil
}

func (s *State) setWaiting(agent, fingerprint string, now time.Time, waits bool) {
	this := func(w waiter) bool { return w.Fingerprint == fingerprint }
	if list, _ := get[[]waiter](s, waitingLists.byText(agent)); !waits && !slices.ContainsFunc(list, this) {
		return
	}
	waiting := slices.DeleteFunc(s.waiting(agent, now), this)
	if waits {
		waiting = append(waiting, waiter{fingerprint, now.Add(requestLife)})
	}
	put(s, waitingLists.byText(agent), waiting)
}

// decide takes an approver's decision. An approval can be withdrawn by a
// rejection, and nothing else can change, so an old signature cannot be replayed.
func (s *State) decide(e *wire.Entry) error {
	r := &e.Receipt
	req, _ := get[receipt.Request](s, requests.byDigest(r.Target))
	if req.ID != r.Request {
		return wire.Fault("bad_approval", "%s is not the newest request for that intent", r.Request)
	}
	switch m := need[mandate](s, mandates.byText(req.Grant.Mandate)); {
	case !slices.Contains(m.Terms.Approvers, r.Endorsement.Key):
		return wire.Fault("bad_approval", "mandate %s does not name %s as an approver", req.Grant.Mandate, r.Endorsement.Key)
	case req.State == r.Status && req.Approver == r.Endorsement.Key && req.Expires.Equal(r.Expires):
		return repeated(r)
	case req.State == r.Status || req.State == receipt.Rejected:
		return wire.Fault("bad_approval", "the request is already %s", req.State)
	case !r.Time.Before(r.Expires):
		return wire.Fault("bad_approval", "the decision has already expired")
	}
	req.State, req.Approval, req.Approver, req.Expires = r.Status, e.ID, r.Endorsement.Key, r.Expires
	req.ApprovalSeq = r.Seq
	put(s, requests.byDigest(r.Target), req)
	s.setWaiting(req.Intent.Agent, r.Target, r.Time, false)
	return nil
}

// Request returns the newest request for an intent, given the id of any request
// for it or its fingerprint.
func (s *State) Request(id string) (receipt.Request, error) {
	fingerprint, _ := get[string](s, requestIDs.byDigest(id))
	req, found := get[receipt.Request](s, requests.byDigest(cmp.Or(fingerprint, id)))
	if !found {
		return req, s.finish(wire.Fault("bad_approval", "the log has no request %.64s", id))
	}
	return req, s.finish(nil)
}

// Waiting returns the requests that wait for a decision under a mandate that
// still holds, oldest first.
func (s *State) Waiting(now time.Time) (list []receipt.Request, err error) {
	for n := range s.Head.Agents {
		for _, w := range s.waiting(need[string](s, agentList.nth("", n)), now) {
			req := need[receipt.Request](s, requests.byDigest(w.Fingerprint))
			if m := need[mandate](s, mandates.byText(req.Grant.Mandate)); req.State == receipt.Pending && !m.Revoked && !expired(&m.Terms, now) {
				list = append(list, req)
			}
		}
	}
	slices.SortFunc(list, func(a, b receipt.Request) int { return cmp.Compare(a.Seq, b.Seq) })
	return list, s.finish(nil)
}
