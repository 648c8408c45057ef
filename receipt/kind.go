package receipt

import (
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// A Kind says what a receipt records, and so which members it has.
type Kind string

// The kinds of receipt.
const (
	KindGenesis       Kind = "genesis"       // names the log and its first key
	KindAuthorization Kind = "authorization" // lets one attempt at an action proceed
	KindDispatch      Kind = "dispatch"      // what an attempt is about to send
	KindOutcome       Kind = "outcome"       // what the caller saw happen in an attempt
	KindFinding       Kind = "finding"       // what an operator or the provider's record says
	KindReplay        Kind = "replay"        // claims answered with the recorded result
	KindRefusal       Kind = "refusal"       // claims that were turned away
	KindDelivery      Kind = "delivery"      // what was paid for has arrived
	KindClearing      Kind = "clearing"      // the funds have cleared
	KindCosignature   Kind = "cosignature"   // someone else vouches for an outcome
	KindErasure       Kind = "erasure"       // an action's bodies were removed
	KindMandate       Kind = "mandate"       // grants an agent limits to act within
	KindRequest       Kind = "request"       // a claim that waits for approval
	KindApproval      Kind = "approval"      // an approver's decision on a request
	KindControl       Kind = "control"       // an operator's order, such as a freeze
	KindRotation      Kind = "rotation"      // hands the log to a new key
	KindAnchor        Kind = "anchor"        // outside evidence of a checkpoint
	KindRestore       Kind = "restore"       // the log goes on from a backup
	KindPresumption   Kind = "presumption"   // an action that a restored log may have forgotten
	KindRerun         Kind = "rerun"         // a trial log lets an action run again
)

// A shape lists the optional members that a kind needs and those it may have,
// and checks their values.
type shape struct {
	needs, may uint64 // as canon.Optional numbers them
	check      func(*Receipt, *syntax.Checker)
}

func shaped(needs, may string, check func(*Receipt, *syntax.Checker)) shape {
	set := func(names string) (bits uint64) {
		for name := range strings.FieldsSeq(names) {
			bits |= 1 << slices.Index(members, name)
		}
		return bits
	}
	return shape{set(needs), set("actor " + may), check}
}

var members = canon.Members(new(Receipt))

const (
	attemptMembers = "action_ref attempt expires intent preimage idempotency_key"
	effectMembers  = "provider_id confirmed result_digest result_omitted reason_digest code"
)

var shapes = map[Kind]shape{
	KindGenesis:       shaped("name key", "watch", nil),
	KindAuthorization: shaped(attemptMembers, "context reason_digest tagged secret_digest grant admission agent_signature answer code blocked_by limit", checkClaim),
	KindDispatch:      shaped("action_ref authorization dispatch", "", checkDispatch),
	KindOutcome:       shaped("action_ref authorization status", effectMembers+" agent_signature", checkOutcome),
	KindFinding:       shaped("action_ref saw status", effectMembers+" lookup", checkFinding),
	KindReplay:        shaped("action_ref count", "context", checkClaim),
	KindRefusal:       shaped("answer code count intent", "action_ref blocked_by context limit", checkClaim),
	KindDelivery:      shaped("action_ref", "order_id delivery_id reason_digest", checkFollowUp),
	KindClearing:      shaped("action_ref", "order_id delivery_id provider_id confirmed reason_digest", checkFollowUp),
	KindCosignature:   shaped("name endorsement action_ref outcome role", "", checkCosignature),
	KindErasure:       shaped("", "action_ref target code", checkErasure),
	KindMandate:       shaped("mandate", "name endorsement reason_digest by_agent secret_digest", checkMandate),
	KindRequest:       shaped("intent grant", "context reason_digest admission blocked_by", checkClaim),
	KindApproval:      shaped("name endorsement request target status expires", "reason_digest", checkApproval),
	KindControl:       shaped("control", "target role reason_digest agent_id by_agent", checkControl),
	KindRotation:      shaped("name endorsement key", "", checkRotation),
	KindAnchor:        shaped("anchor", "", checkAnchor),
	KindRestore:       shaped("", "name lost reason_digest", checkRestore),
	KindPresumption:   shaped(attemptMembers, "context reason_digest tagged grant", checkClaim),
	KindRerun:         shaped("action_ref answer code", "context", checkClaim),
}
