package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/provider/resolve"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxEvents is how many of an action's newest receipts a form looks through.
const maxEvents = 500

type actionPage struct {
	timeline.Timeline
	Action        *receipt.Action
	Meaning       string
	Arguments     body
	Result        body
	Words         []timeline.Fact // who signed, and who vouches
	Since         time.Time
	Waits, CanAsk bool
	Anchored      bool
	// Shown is what a finding of success would keep of the provider's record.
	Shown chain.Outcome
	// Of a form that is shown again.
	Warning note
	Warned  string
}

func (v *visit) action() error {
	if ref := v.r.PathValue("ref"); !syntax.IsHex(strings.ToLower(ref), 64) { // cut short, or with a mark from the sentence it stood in
		return v.redirect("/actions?id=" + url.QueryEscape(ref))
	}
	return v.showAction(actionPage{})
}

func (v *visit) showAction(p actionPage) error {
	a, err := v.log.Action(v.ctx, v.r.PathValue("ref"))
	if err != nil {
		return err
	}
	receipts, err := v.log.Receipts(v.ctx, a.Ref)
	if err != nil {
		return err
	}
	p.Timeline, err = timeline.Tell(&a, receipts, clock, func(digest string) ([]byte, error) { return v.log.Body(v.ctx, a.Ref, digest) })
	if err != nil {
		return err
	}
	p.Action, p.Meaning, p.Since = &a, timeline.Meaning(&a, clock), alert.Since(&a)
	if v.Head.Trial {
		p.Meaning = "This is a trial log, so a retry will run whatever the state."
	}
	if err := cmp.Or(v.addAnchor(&p), v.addApprovals(&p, receipts), v.addBodies(&p), v.addWords(&p, receipts)); err != nil {
		return err
	}
	p.Waits, p.CanAsk, p.Shown.Status = resolve.Needed(&a), v.config.Reconciler != nil && v.Operator(), receipt.Succeeded
	engine.CompleteFinding((*engine.Outcome)(&p.Shown), &a, receipts)
	v.tellAfter("/actions/" + a.Ref)
	v.Tab = "actions"
	return v.render("action", "Action "+a.Ref[:8], p)
}

// paid returns the money by which an action is listed: what it moved if it has, and else what was authorized.
func paid(a *receipt.Action) string {
	if units, currency := (statement.Dated{Action: a}).Moved(); units != "" {
		return amount(units, currency)
	}
	return meant(a)
}

func meant(a *receipt.Action) string {
	if a.Intent.Payment == nil {
		return ""
	}
	return amount(a.Amount(), money.Canonical(a.Intent.Payment.Currency))
}

func (v *visit) addBodies(p *actionPage) (err error) {
	a := p.Action
	p.Intent = slices.DeleteFunc(p.Intent, func(f timeline.Fact) bool { return f.Name == "Arguments" })
	if p.Arguments, err = v.body(a.Ref, a.Intent.ArgsDigest); err != nil {
		return err
	}
	p.Result, err = v.body(a.Ref, a.ResultDigest)
	return err
}

var voucherWords = map[audit.Voucher]string{
	audit.ByAgent:     "the agent’s word",
	audit.BySignature: "the agent’s signature",
	audit.ByGateway:   "the gateway, which saw the reply",
	audit.ByProvider:  "the provider’s record",
	audit.ByOperator:  "an operator’s finding",
	"counterparty":    "a counterparty’s signature",
	"reviewer":        "a reviewer’s signature",
}

// addWords says on whose word the action and its outcome rest.
func (v *visit) addWords(p *actionPage, receipts []receipt.Receipt) (err error) {
	a, entries := p.Action, make([]*wire.Entry, len(receipts))
	for i, r := range receipts {
		// Only a cosignature needs the hash of the report that it is on.
		if entries[i] = (&wire.Entry{Receipt: r}); len(a.Cosigners) > 0 && r.Status != "" {
			if entries[i], err = v.engine().Entry(v.ctx, r.Seq); err != nil {
				return err
			}
		}
	}
	var words []string
	for _, voucher := range audit.VouchersIn(a, entries) {
		words = append(words, cmp.Or(voucherWords[voucher], string(voucher)))
	}
	p.Words = timeline.Pairs(
		"Vouched by", cmp.Or(strings.Join(words, "; "), "nobody yet"),
		"Claim", cmp.Or(text.Prefixed("signed by the agent’s key ", a.ClaimKey), "signed by the log alone"),
		"Outcome", text.Prefixed("signed by the agent’s key ", a.OutcomeKey),
		"Cosigners", strings.Join(a.Cosigners, ", "))
	return nil
}

// addAnchor ends the timeline with the first anchor that covers all of it, if one does.
func (v *visit) addAnchor(p *actionPage) error {
	a, err := v.engine().AnchorOver(v.ctx, p.Events[len(p.Events)-1].Seq)
	if p.Anchored = a.Size > 0; p.Anchored {
		p.Events = append(p.Events, timeline.Event{Time: a.Time, What: "Anchored outside the log", Seq: a.Seq,
			Details: []timeline.Fact{{Name: "with", Value: anchorName(&a)}}})
	}
	return err
}

func anchorName(a *rules.Anchored) string {
	kind := map[string]string{"rfc3161": "time-stamp authority", "evm": "blockchain"}[a.Type]
	return text.Joined(" ", cmp.Or(kind, a.Type), a.Target)
}

// addApprovals puts in their places the requests and decisions about an action that needed approval.
func (v *visit) addApprovals(p *actionPage, receipts []receipt.Receipt) error {
	if !slices.ContainsFunc(receipts, func(r receipt.Receipt) bool { return r.Grant != nil && r.Grant.Approval != "" }) {
		return nil
	}
	events, err := v.rulings(p.Action.Intent.Fingerprint())
	p.Events = append(p.Events, events...)
	slices.SortStableFunc(p.Events, func(a, b timeline.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return err
}

func (v *visit) packet() error {
	a, err := v.log.Action(v.ctx, v.r.PathValue("ref"))
	if err != nil {
		return err
	}
	packet, err := v.log.Prove(v.ctx, a.Ref, &chain.ProveOptions{Bodies: v.Field("bodies") == "yes"})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="packet-%.12s.json"`, a.Ref))
	return v.send("application/json", packet)
}

// download sends a body that is too long for a page, as a file that no browser will run.
func (v *visit) download() error {
	data, err := v.log.Body(v.ctx, v.r.PathValue("owner"), v.r.PathValue("digest"))
	if err != nil {
		return err
	} else if data == nil {
		return refusal{http.StatusNotFound, "The log does not keep that."}
	}
	v.w.Header().Set("Content-Disposition", `attachment; filename="body.txt"`)
	return v.send("application/octet-stream", data)
}
