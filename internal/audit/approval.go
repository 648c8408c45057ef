package audit

import (
	"time"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Approval is an approver's decision that let an action proceed.
type Approval struct {
	Seq   int64
	Time  time.Time
	Actor string
	Key   string
}

func (a *Audit) noteApproval(e *wire.Entry) {
	r := &e.Receipt
	a.memory.Note(approvalNote+e.ID, &Approval{r.Seq, r.Time, r.Actor, r.Endorsement.Key})
}

// Request returns the newest request for the intent that an approval's receipt decides.
func (a *Audit) Request(approval *receipt.Receipt) receipt.Request {
	request, err := a.Rules().Request(approval.Target)
	a.fail(err)
	return request
}

// Approvals returns those on which an action's latest attempt rests.
func (a *Audit) Approvals(action *receipt.Action) (all []Approval) {
	for _, g := range packet.Grantors(action.Grant) {
		if g.Kind == receipt.KindApproval {
			all = append(all, recall[Approval](a, approvalNote+g.ID))
		}
	}
	return all
}
