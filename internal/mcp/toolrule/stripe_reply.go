package toolrule

import (
	"net/http"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// The form in which the server asks for a person's confirmation is not published. A reply
// counts as that request only if it gives or demands a token, and shows no payment.
var (
	mentionsToken = text.Pattern(`approval_token|human_confirmation`)
	asksForToken  = text.Pattern(`(?i)approval.token"?\s*[:=]\s*"?[\w-]*[0-9_-]|"approval_token"\s*:\s*"[^"]|` +
		`(requires?|needs?) (an? )?(human.confirmation|approval.token)|(human.confirmation|approval.token)( is)?.required`)
	tokenRefused = text.Pattern(`(?i)(invalid|expired) approval.token|approval.token (is invalid|has expired|(is|has) not (yet |been )*approved)`)
	showsPayment = text.Pattern(`"status"\s*:\s*"(succeeded|paid|posted|processing)"|"id"\s*:\s*"(re|pyr|tr|po|obp|obt)_`)
)

// sortStripe sorts the replies that the general rules would misread. It is not ok for any other.
func (c *Call) sortStripe(reply Reply) (o chain.Outcome, ok bool) {
	w, fault := c.write, reply.Data.Child("error")
	o = chain.Outcome{Status: receipt.Unknown, Code: "tool_error", Reason: reply.Text}
	all := reply.Text + string(jsonval.Encode(reply.Data))
	sorted := func(status int) rail.Verdict {
		return w.rail.Sort(&rail.Reply{Status: status, Body: jsonval.Encode(reply.Data)}, rail.Sent{Times: 1})
	}
	switch id := reply.Data.Text("id"); {
	case id != "" && !reply.IsError && len(fault) == 0 && (w.rail.KindOf(id) != nil || reply.Data.Has("object")):
		if c.Intent.Payment == nil || w.request == nil || w.request.Object == id {
			return o, false // it made no new payment, whose id this would be
		} else if verdict := sorted(http.StatusOK); verdict.Status == receipt.Declined {
			return verdict.Outcome, true
		}
		return chain.Outcome{Status: receipt.Succeeded, ProviderID: providerID(reply.Data, "id")}, true
	case strings.Contains(all, "approval_request_id"), strings.Contains(all, rules.ApprovalRequired) && !asksForToken().MatchString(all):
		o.Code = rules.ApprovalRequired // Stripe will run it by itself
	case !showsPayment().MatchString(all) && (asksForToken().MatchString(all) && !c.bringsApproval() || tokenRefused().MatchString(all)):
		o.Status, o.Code = receipt.Failed, "confirmation_required" // it runs only when it is sent again with a token
	case errorStatus(fault) != 0:
		o = sorted(errorStatus(fault)).Outcome
		o.ProviderID = ""
	default:
		return o, len(fault) > 0 || !reply.IsError && (mentionsToken().MatchString(all) || asksForToken().MatchString(all))
	}
	return o, true
}

func (c *Call) bringsApproval() bool {
	return slices.ContainsFunc([]string{"approval_token", "human_confirmation.approval_token", "parameters.approval_token", "parameters.human_confirmation.approval_token"},
		func(path string) bool {
			value, _ := c.args.Find(path)
			_, given := jsonval.Scalar(value)
			return given
		})
}

// errorStatus returns the HTTP status that Stripe gives an error, which the server leaves
// out, or 0. A rate limit may have struck only the server's own second try.
func errorStatus(fault object) int {
	switch kind, code := fault.Text("type"), fault.Text("code"); {
	case kind == "card_error":
		return http.StatusPaymentRequired
	case kind == "invalid_request_error" && code != "rate_limit" && code != "lock_timeout" && (code != "" || fault.Has("param")):
		return http.StatusBadRequest
	}
	return 0
}
