package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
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

// A doubt is why one mandate wants its approvers to see a claim.
type doubt struct {
	mandate   *receipt.Mandate
	why       string
	looksLike string // the other payment, for looks_alike
}

// doubts returns those of a mandate and its ancestors, look-alikes first and then nearest
// first. A look-alike under a mandate with no approvers is a denial.
func (s *State) doubts(line []*mandate, r *receipt.Receipt, own *action, amount string) (_ []doubt, denial Ruling) {
	var alike, others []doubt
	for _, m := range line {
		t := &m.Terms
		switch other, above := s.lookAlike(t, r, own, amount), s.limits(t).ApproveAbove; {
		case other != "" && len(t.Approvers) == 0:
			return nil, Ruling{Answer: Denied, Code: "looks_alike", BlockedBy: other, Limit: &receipt.Limit{Mandate: t.ID, Name: "looks_alike"},
				Reason: fmt.Sprintf("this payment looks like payment %s, which is done or under way; do not send it, and if both are meant, ask a person", other)}
		case other != "":
			alike = append(alike, doubt{t, "looks_alike", other})
		case t.ApproveAll:
			others = append(others, doubt{mandate: t, why: "approve_all"})
		case t.ApproveAfterDispute && max(s.agent(t.Agent).LastDispute, m.LastDispute) > m.Seq:
			others = append(others, doubt{mandate: t, why: "approve_after_dispute"})
		case above != "" && money.Less(above, amount):
			others = append(others, doubt{mandate: t, why: "approve_above"})
		}
	}
	return append(alike, others...), Ruling{}
}

// quorumOf returns a request's quorum, also where it is too simple to be stored.
func quorumOf(req *receipt.Request) receipt.Quorum {
	switch {
	case req.Quorum != nil:
		return *req.Quorum
	case req.State == receipt.Approved:
		return receipt.Quorum{Mandates: []string{req.Grant.Mandate}, Approvals: []receipt.Approval{{ID: req.Approval, Approver: req.Approver, Expires: req.Expires}}}
	}
	return receipt.Quorum{Mandates: []string{req.Grant.Mandate}, Missing: 1}
}

// count returns the approvals that stand under any of some mandates, oldest first, and
// how many more the mandate that is furthest from its number needs.
func count(approvals []receipt.Approval, under []*receipt.Mandate, now time.Time) (standing []receipt.Approval, missing int) {
	stands := func(a receipt.Approval, m *receipt.Mandate) bool {
		return now.Before(a.Expires) && slices.Contains(m.Approvers, a.Approver)
	}
	for _, a := range approvals {
		if slices.ContainsFunc(under, func(m *receipt.Mandate) bool { return stands(a, m) }) {
			standing = append(standing, a)
		}
	}
	for _, m := range under {
		short := max(m.Approvals, 1)
		for _, a := range standing {
			if stands(a, m) {
				short--
			}
		}
		missing = max(missing, short)
	}
	return standing, missing
}

// approve holds a ruling back unless this one intent has the approvals that its doubts call for.
func (s *State) approve(doubts []doubt, r *receipt.Receipt, fingerprint string, ruling *Ruling) {
	first, grant := doubts[0], ruling.grant
	for _, d := range doubts {
		ruling.asks = append(ruling.asks, d.mandate)
	}
	req, found := get[receipt.Request](s, requests.byDigest(fingerprint))
	// Whoever approved an amount was not thereby shown that it looks like another payment.
	current := found && req.Grant.Mandate == grant.Mandate && (first.looksLike == "" || req.BlockedBy != "")
	if current && req.State == receipt.Approved && !money.Less(req.Grant.Amount, grant.Amount) {
		if standing, missing := count(quorumOf(&req).Approvals, ruling.asks, r.Time); missing == 0 {
			var ids []string
			for _, a := range standing {
				ids = append(ids, a.ID)
			}
			if grant.Reason, grant.Approval = "approved", ids[len(ids)-1]; len(ids) > 1 {
				grant.OtherApprovals = new(ids[:len(ids)-1])
			}
			return
		}
	}
	ruling.Answer, ruling.Code, ruling.BlockedBy = Denied, "awaiting_approval", first.looksLike
	ruling.Limit = &receipt.Limit{Mandate: first.mandate.ID, Name: first.why}
	ruling.Reason = fmt.Sprintf("mandate %s needs a person to approve this action (%s); wait for the decision", first.mandate.ID, first.why)
	if first.looksLike != "" {
		ruling.Reason = fmt.Sprintf("this payment looks like payment %s, which is done or under way, so a person must approve it; wait for the decision", first.looksLike)
	}
	switch waiting := s.waiting(r.Intent.Agent, r.Time); {
	case current && slices.ContainsFunc(waiting, func(w waiter) bool { return w.Fingerprint == fingerprint }):
		ruling.Request = req.ID
	case len(waiting) >= maxWaiting:
		ruling.Code, ruling.Reason = "over_limit", fmt.Sprintf("%d actions of this agent wait for approval, which is the limit; wait for them", len(waiting))
	default:
		ruling.Writes, grant.Reason = receipt.KindRequest, first.why
	}
}

// setQuorum stores a quorum, unless the request's other fields say all of it.
func setQuorum(req *receipt.Request, q receipt.Quorum) {
	if req.Quorum != nil || len(q.Mandates) > 1 || q.Mandates[0] != req.Grant.Mandate || q.Missing+len(q.Approvals) > 1 {
		req.Quorum = &q
	}
}

// request keeps the newest request for an intent under its fingerprint, and the
// fingerprints of those that wait under their agent.
func (s *State) request(e *wire.Entry) error {
	r := &e.Receipt
	fingerprint := wire.Fingerprint(r)
	ruling, err := s.justify(r, fingerprint)
	switch {
	case err != nil:
		return err
	case (r.BlockedBy == "") != (ruling.BlockedBy == ""): // which of several it names is the writer's choice
		return wire.Fault("bad_grant", "a request names a payment that it looks like if, and only if, there is one")
	case r.BlockedBy != "" && s.action(r.BlockedBy) == nil:
		return noAction(r.BlockedBy)
	}
	req := receipt.Request{ID: e.ID, Fingerprint: fingerprint, Seq: r.Seq, Time: r.Time, Intent: *r.Intent, Grant: *r.Grant, State: receipt.Pending, BlockedBy: r.BlockedBy}
	var q receipt.Quorum
	for _, m := range ruling.asks {
		q.Mandates = append(q.Mandates, m.ID)
	}
	_, q.Missing = count(nil, ruling.asks, r.Time)
	setQuorum(&req, q)
	put(s, requests.byDigest(fingerprint), req)
	put(s, requestIDs.byDigest(e.ID), fingerprint)
	s.changeAgent(r.Intent.Agent, func(a *agent) {
		if a.Late && !a.Asked {
			put(s, askerList.nth("", s.Head.Askers), a.Record.Agent)
			s.Head.Askers++
		}
		a.Asked = true
	})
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
	r, key := &e.Receipt, e.Receipt.Endorsement.Key
	req, _ := get[receipt.Request](s, requests.byDigest(r.Target))
	if req.ID != r.Request {
		return wire.Fault("bad_approval", "%s is not the newest request for that intent", r.Request)
	}
	q := quorumOf(&req)
	var asks []*receipt.Mandate
	for _, id := range q.Mandates {
		asks = append(asks, new(need[mandate](s, mandates.byText(id)).Terms))
	}
	var earlier receipt.Approval // by the same key
	if i := slices.IndexFunc(q.Approvals, func(a receipt.Approval) bool { return a.Approver == key }); i >= 0 && r.Status == receipt.Approved {
		earlier = q.Approvals[i]
	}
	switch {
	case !slices.ContainsFunc(asks, func(m *receipt.Mandate) bool { return slices.Contains(m.Approvers, key) }):
		return wire.Fault("bad_approval", "mandate %s does not name %s as an approver", strings.Join(q.Mandates, " or "), key)
	case req.State == r.Status && req.Approver == key && req.Expires.Equal(r.Expires), req.State != receipt.Rejected && earlier.Expires.Equal(r.Expires):
		return repeated(r)
	case req.State == r.Status || req.State == receipt.Rejected:
		return wire.Fault("bad_approval", "the request is already %s", req.State)
	case r.Time.Before(earlier.Expires):
		return wire.Fault("bad_approval", "this key has already approved the request, which needs %d more from other approvers", q.Missing)
	case !r.Time.Before(r.Expires):
		return wire.Fault("bad_approval", "the decision has already expired")
	}
	req.Approval, req.Approver, req.Expires, req.ApprovalSeq = e.ID, key, r.Expires, r.Seq
	if r.Status == receipt.Approved {
		q.Approvals, q.Missing = count(append(slices.Clone(q.Approvals), receipt.Approval{ID: e.ID, Approver: key, Expires: r.Expires}), asks, r.Time)
		setQuorum(&req, q)
	}
	if r.Status == receipt.Rejected || q.Missing == 0 {
		req.State = r.Status
		s.setWaiting(req.Intent.Agent, r.Target, r.Time, false)
	}
	put(s, requests.byDigest(r.Target), req)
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
	early := s.Head.Agents - s.Head.LateAgents
	for n := range early + s.Head.Askers {
		key := agentList.nth("", n)
		if n >= early {
			key = askerList.nth("", n-early)
		}
		for _, w := range s.waiting(need[string](s, key), now) {
			req := need[receipt.Request](s, requests.byDigest(w.Fingerprint))
			if m := need[mandate](s, mandates.byText(req.Grant.Mandate)); req.State == receipt.Pending && endedBy(s.lineage(&m), now) == "" {
				list = append(list, req)
			}
		}
	}
	slices.SortFunc(list, func(a, b receipt.Request) int { return cmp.Compare(a.Seq, b.Seq) })
	return list, s.finish(nil)
}
