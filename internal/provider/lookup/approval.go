package lookup

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	approvalsPath = "/v2/core/approval_requests"
	// approvalsVersion is a preview, the only kind of version that has this list.
	approvalsVersion = "2026-09-30.preview"
	// approvalsReach goes back far enough for the request of another action, which
	// gets the same answer while it is open.
	approvalsReach    = 30 * 24 * time.Hour
	maxApprovalsPages = 20
)

// closedApprovals are the statuses of a request that will do nothing more.
var closedApprovals = []string{"rejected", "canceled", "expired", "failed", "execution_failed", "succeeded", "execution_succeeded"}

// An approval is a request that Stripe holds until a person decides. It bears no
// tag, so only its time tells whose it can be.
type approval struct {
	ID, Status string
	Created    time.Time
}

// approvals are the account's recent ones. They are none if they cannot all be read.
type approvals []approval

// begin reads the approvals before the lists. In the other order, one that is
// carried out in between would show in neither.
func (x *stripe) begin(ctx context.Context, all []*sought) {
	open := filter(all, func(s *sought) bool {
		a := &s.Action
		return a.State != receipt.Succeeded && (s.AwaitsApproval || a.Tagged && a.State == receipt.Unknown)
	})
	if len(open) == 0 {
		return
	}
	since := slices.MinFunc(open, func(a, b *sought) int { return a.Since.Compare(b.Since) }).Since
	x.approvals, x.approvalsErr = x.readApprovals(ctx, since.Add(-approvalsReach))
	for _, s := range open {
		// If no approval of that time is listed, nothing is proved: this credential may not be the
		// one that made the request.
		last := s.Action.Expires.Add(time.Duration(x.rail.FlightTime) + skew)
		s.ApprovalClosed = slices.ContainsFunc(x.approvals, func(a approval) bool { return a.Created.Before(last) && a.Created.After(s.Since.Add(-skew)) }) &&
			x.approvals.openIn(time.Time{}, last) == ""
	}
}

// readApprovals returns an error only for a failure that may pass. Most accounts
// have no approvals, and no such list.
func (x *stripe) readApprovals(ctx context.Context, since time.Time) (all approvals, _ error) {
	target := approvalsPath + "?limit=100&created[gte]=" + url.QueryEscape(since.UTC().Format(time.RFC3339))
	for range maxApprovalsPages {
		var page struct {
			Data []approval
			Next string `json:"next_page_url"`
		}
		reply, err := x.read(ctx, target, http.Header{"Stripe-Version": {approvalsVersion}})
		if err == nil && (reply.Status >= http.StatusInternalServerError || reply.Status == http.StatusTooManyRequests) {
			return nil, fmt.Errorf("it answered %d when asked for its approval requests", reply.Status)
		} else if err != nil || reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &page) != nil {
			break
		}
		if all, target = append(all, page.Data...), page.Next; target == "" {
			return all, nil
		} else if !strings.HasPrefix(target, approvalsPath+"?") {
			break
		}
	}
	return nil, nil
}

// openIn returns the id of a request that was made in a span and can still run, or "".
func (all approvals) openIn(from, to time.Time) string {
	for _, a := range all {
		if !slices.Contains(closedApprovals, a.Status) && !a.Created.Before(from) && !a.Created.After(to) {
			return a.ID
		}
	}
	return ""
}

// doubt keeps an action from being called missing if its reply was lost, and so may have been
// approval_required.
func (all approvals) doubt(s *sought, r *rail.Rail) {
	if id := all.openIn(s.Since.Add(-skew), s.Action.Expires.Add(time.Duration(r.FlightTime)+skew)); id != "" {
		s.unlist("its approval request " + id + " is open, and may be this one")
	}
}
