package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxWaiting bounds what one agent can put before its approvers.
const maxWaiting = 1000

// The newest request for an intent is kept under its fingerprint, and the
// fingerprints of those that wait under their agent.
func requestKey(fingerprint string) string { return "request/" + fingerprint }
func waitingKey(agent string) string       { return hashed("waiting/", agent) }

// approve holds a ruling back unless this one intent has a valid approval.
func (s *State) approve(m *receipt.Mandate, why string, r *receipt.Receipt, fingerprint string, ruling *Ruling) {
	req, found := get[receipt.Request](s, requestKey(fingerprint))
	current := found && req.Grant.Mandate == m.ID
	decided := current && r.Time.Before(req.Expires)
	if decided && req.State == receipt.Approved && slices.Contains(m.Approvers, req.Approver) && !less(req.Grant.Amount, ruling.grant.Amount) {
		ruling.grant.Reason, ruling.grant.Approval = "approved", req.Approval
		return
	}
	ruling.Answer, ruling.Code, ruling.Limit = Denied, "awaiting_approval", &receipt.Limit{Mandate: m.ID, Name: why}
	ruling.Reason = fmt.Sprintf("mandate %s needs a person to approve this action (%s); wait for the decision", m.ID, why)
	switch waiting, _ := get[[]string](s, waitingKey(m.Agent)); {
	case decided && req.State == receipt.Rejected:
		ruling.Code, ruling.Request, ruling.Reason = "rejected", req.ID, "an approver has rejected this action; do not send it"
	case current && req.State == receipt.Pending:
		ruling.Request = req.ID
	case len(waiting) >= maxWaiting:
		ruling.Code, ruling.Reason = "over_limit", fmt.Sprintf("%d actions of this agent wait for approval, which is the limit; wait for them", len(waiting))
	default:
		ruling.Writes, ruling.grant.Reason = receipt.KindRequest, why
	}
}

func (s *State) request(e *wire.Entry) error {
	r := &e.Receipt
	fingerprint := r.Intent.Fingerprint()
	if _, err := s.justify(r, fingerprint); err != nil {
		return err
	}
	put(s, requestKey(fingerprint), receipt.Request{ID: e.ID, Fingerprint: fingerprint, Seq: r.Seq, Time: r.Time,
		Intent: *r.Intent, Grant: *r.Grant, State: receipt.Pending})
	put(s, requestIDKey(e.ID), fingerprint)
	s.setWaiting(r.Intent.Agent, fingerprint, true)
	return nil
}

func requestIDKey(id string) string { return "requested/" + id }

func (s *State) setWaiting(agent, fingerprint string, waits bool) {
	waiting, _ := get[[]string](s, waitingKey(agent))
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(f string) bool { return f == fingerprint })
	if waits {
		waiting = append(waiting, fingerprint)
	}
	put(s, waitingKey(agent), waiting)
}

// decide takes an approver's decision. An approval can be withdrawn by a
// rejection, and nothing else can change, so an old signature cannot be replayed.
func (s *State) decide(e *wire.Entry) error {
	r := &e.Receipt
	req, _ := get[receipt.Request](s, requestKey(r.Target))
	if req.ID != r.Request {
		return wire.Fault("bad_approval", "%s is not the newest request for that intent", r.Request)
	}
	switch m := need[mandate](s, mandateKey(req.Grant.Mandate)); {
	case m.Terms == nil || !slices.Contains(m.Terms.Approvers, r.Endorsement.Key):
		return wire.Fault("bad_approval", "mandate %s does not name %s as an approver", req.Grant.Mandate, r.Endorsement.Key)
	case req.State == r.Status && req.Approver == r.Endorsement.Key && req.Expires.Equal(r.Expires):
		return repeated(r)
	case req.State == r.Status || req.State == receipt.Rejected:
		return wire.Fault("bad_approval", "the request is already %s", req.State)
	case !r.Time.Before(r.Expires):
		return wire.Fault("bad_approval", "the decision has already expired")
	}
	req.State, req.Approval, req.Approver, req.Expires = r.Status, e.ID, r.Endorsement.Key, r.Expires
	put(s, requestKey(r.Target), req)
	s.setWaiting(req.Intent.Agent, r.Target, false)
	return nil
}

// Request returns the newest request for an intent, given the id of any request
// for it or its fingerprint.
func (s *State) Request(id string) (receipt.Request, error) {
	fingerprint, _ := get[string](s, requestIDKey(id))
	req, found := get[receipt.Request](s, requestKey(cmp.Or(fingerprint, id)))
	if !found {
		return req, s.finish(wire.Fault("bad_approval", "the log has no request %.64s", id))
	}
	return req, s.finish(nil)
}

// Waiting returns the requests that wait for a decision, oldest first.
func (s *State) Waiting() (requests []receipt.Request, err error) {
	for n := range s.Head.Agents {
		waiting, _ := get[[]string](s, waitingKey(need[string](s, nthKey("agents", n))))
		for _, fingerprint := range waiting {
			if req := need[receipt.Request](s, requestKey(fingerprint)); req.State == receipt.Pending {
				requests = append(requests, req)
			}
		}
	}
	slices.SortFunc(requests, func(a, b receipt.Request) int { return cmp.Compare(a.Seq, b.Seq) })
	return requests, s.finish(nil)
}
