package rail

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Meaning is one row of a table of replies. The first row that fits decides.
type Meaning struct {
	// Status holds codes such as "402" or "5xx".
	Status List `json:"status"`
	When   When `json:"when"`
	// Repeated limits the row to a request that is not the first for its action.
	Repeated bool `json:"repeated"`
	// Means is "refused" (this request had no effect), "rejected" (the same, but the
	// provider may keep that answer under the key), "declined" (the key's stored answer
	// is a failure), "exists" (an earlier request took effect) or "unknown".
	Means string `json:"means"`
	// ID is where the reply names the earlier request's object, by its id or its URL.
	ID List `json:"id"`
	// Code replaces the provider's. The reconciler heeds stored_500 and approval_required.
	Code  string `json:"code"`
	About string `json:"about"`
}

// An ErrorShape says where an error reply has its code, its message, and the id of
// any object that the request left behind.
type ErrorShape struct {
	Code    List `json:"code"`
	Message List `json:"message"`
	ID      List `json:"id"`
	// Absent picks out a 404 which says that there is no such object. By default that is one with
	// a code or a message: any other may come from a wrong address.
	Absent When `json:"absent"`
}

// Sent says how often a request was sent.
type Sent struct {
	// Times counts this attempt's requests that can have arrived. If that is not
	// known, give 2.
	Times int
	// Retry says that the action has had an earlier attempt.
	Retry bool
}

// A Verdict is what a reply means. A success has the reply, less its secrets, as its Result.
type Verdict struct {
	chain.Outcome
	// Exists says that an earlier request took effect, which a lookup will find.
	Exists bool
}

// Sort says what a reply means, for a caller that sent the request by itself. A nil
// reply is one that never came.
func (r *Rail) Sort(reply *Reply, sent Sent) Verdict { return r.sort(nil, reply, sent) }

func (r *Rail) sort(rt *Route, reply *Reply, sent Sent) (v Verdict) {
	v.Status = receipt.Unknown
	if reply == nil {
		if v.Reason = "no reply came from " + r.Name; sent.Times == 0 {
			v.Status, v.Reason = receipt.Failed, "nothing was sent to "+r.Name
		}
		return v
	}
	s := reply.scope()
	row := r.meaning(rt, reply.Status, s, sent)
	if row == nil && reply.ok() {
		return r.sortSuccess(rt, reply, s.body)
	}
	v.Code, v.ProviderID, v.Reason = clip(s.first(r.Error.Code), 100), clip(s.first(r.Error.ID), 200), r.explain(r.Name, reply)
	if row == nil {
		return v
	}
	if named := s.first(row.ID); named != "" {
		v.ProviderID = clip(named[strings.LastIndexByte(named, '/')+1:], 200)
	}
	switch v.Code = cmp.Or(row.Code, v.Code); {
	case row.Means == "declined", row.Means == "rejected" && sent.Times == 1:
		v.Status = receipt.Declined
	case row.Means == "refused" && sent.Times == 1: // it says nothing about an earlier request
		v.Status = receipt.Failed
	case row.Means == "exists":
		v.Exists = true
	}
	return v
}

func (r *Rail) meaning(rt *Route, status int, s *scope, sent Sent) *Meaning {
	rows := r.Replies
	if rt != nil {
		rows = slices.Concat(rt.Replies, rows)
	}
	code := strconv.Itoa(status)
	for i, row := range rows {
		if (slices.Contains(row.Status, code) || slices.Contains(row.Status, code[:1]+"xx")) && row.When.holds(s) &&
			(!row.Repeated || sent.Retry || sent.Times > 1) {
			return &rows[i]
		}
	}
	return nil
}

func (r *Rail) sortSuccess(rt *Route, reply *Reply, tree any) (v Verdict) {
	k := r.kindIn(rt, tree)
	if k == nil {
		// With no kind to read, the status must speak alone. A page of HTML may be a proxy's.
		if rt == nil && len(r.Kinds) > 0 && !r.takesAnyWrite() || reply.Status == http.StatusAccepted || tree == nil && len(reply.Body) > 0 {
			v.Status, v.Reason = receipt.Unknown, fmt.Sprintf("%s answered %d, but not with a result that shows it done", r.Name, reply.Status)
			return v
		}
		v.Status, v.Result = receipt.Succeeded, r.Strip(reply.Body)
		return v
	}
	o, err := k.read(k.unwrap(tree))
	if err != nil {
		v.Status, v.Reason = receipt.Unknown, fmt.Sprintf("%s answered %d, but %v", r.Name, reply.Status, err)
		return v
	}
	if other := r.KindOf(o.ID); other != nil && other != k {
		// One of Stripe's routes for a refund answers with the charge.
		v.Status, v.Exists, v.Reason = receipt.Unknown, true, fmt.Sprintf("%s answered with %s, and not with the %s", r.Name, o.ID, k.Name)
		return v
	}
	own := o.State
	if o, v.ProviderID = o.Through(rt), o.ID; o.State == receipt.Failed && own != receipt.Failed {
		o.State = receipt.Pending // the request was accepted, though its change does not show yet
	}
	switch o.State {
	case receipt.Succeeded:
		v.Status, v.Confirmed, v.Result = receipt.Succeeded, o.Confirmed, r.Strip(reply.Body)
	case receipt.Failed:
		v.Status, v.Reason = receipt.Declined, fmt.Sprintf("%s has the status %q", o.ID, o.Status)
	default:
		v.Status, v.Reason = receipt.Unknown, fmt.Sprintf("%s is not finished: it has the status %q", o.ID, o.Status)
	}
	return v
}

// takesAnyWrite reports whether the rail guards writes whose replies it knows nothing of.
func (r *Rail) takesAnyWrite() bool {
	return slices.ContainsFunc(r.Routes, func(rt *Route) bool { return rt.Mode == Guard && rt.Kind == "" && slices.Contains(rt.Match, "POST /*") })
}

// kindIn returns the kind of object in a reply: the route's, or else the one that it looks like.
func (r *Rail) kindIn(rt *Route, tree any) *Kind {
	if rt != nil {
		return r.Kinds[rt.Kind]
	}
	for _, k := range r.SortedKinds() {
		id := (&scope{body: k.unwrap(tree)}).first(k.ID)
		if k.Is != nil {
			if k.Is.holds(&scope{body: tree}) {
				return k
			}
		} else if id != "" && (k.names(id) || len(k.Prefixes) == 0 && (k.Under != "" || len(r.Kinds) == 1)) {
			return k
		}
	}
	return nil
}

// explain puts an error reply into words. The message of a 401 may quote part of
// the credential, and is left out.
func (r *Rail) explain(who string, reply *Reply) string {
	if reply.Status == http.StatusUnauthorized {
		return who + " does not accept the API key"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s answered %d: %s", who, reply.Status, clip(reply.scope().first(r.Error.Message), 1000)), ": ")
}

func clip(s string, limit int) string { return strings.ToValidUTF8(s[:min(len(s), limit)], "") }
