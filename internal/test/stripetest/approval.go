package stripetest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// An approval is a write that waits for a person.
type approval struct {
	call    *call
	status  string
	created time.Time
}

const awaitingReview = "requires_review"

func (c *call) askApproval() answer {
	c.approvals = append(c.approvals, &approval{c, awaitingReview, c.now()})
	return problem(http.StatusForbidden, "invalid_request_error", "approval_required").with("approval_request_id", fmt.Sprint("apreq_", len(c.approvals)))
}

// awaitsApproval reports whether this request, or a refund of the same payment, is waiting.
func (c *call) awaitsApproval() bool {
	return slices.ContainsFunc(c.approvals, func(a *approval) bool {
		return a.status == awaitingReview && (c.key != "" && a.call.key == c.key || c.refunded() != "" && a.call.refunded() == c.refunded())
	})
}

// Approve carries out every write that awaits approval.
func (f *Fake) Approve() { f.decide("execution_succeeded") }

// Reject turns them all down.
func (f *Fake) Reject() { f.decide("rejected") }

func (f *Fake) decide(status string) {
	f.Lock()
	defer f.Unlock()
	for _, a := range f.approvals {
		if a.status != awaitingReview {
			continue
		}
		if a.status = status; status != "rejected" {
			a.call.run(f.now(), "succeeded")
		}
	}
}

func (f *Fake) listApprovals(version string) answer {
	if !strings.HasSuffix(version, ".preview") || slices.Contains(f.Forbidden, "approval_requests") {
		return noRoute()
	}
	data := []members{}
	for i, a := range f.approvals {
		data = append(data, members{"id": fmt.Sprint("apreq_", i+1), "status": a.status, "created": a.created})
	}
	return answer{http.StatusOK, members{"data": data, "next_page_url": nil}}
}
