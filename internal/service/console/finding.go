package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/provider/resolve"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// providerTime is how long a form waits for a provider. It leaves time to answer before the service's own limit.
const providerTime = 90 * time.Second

var (
	errChanged    = refusal{http.StatusConflict, "This has changed since you looked at it, so nothing was recorded. Here is how it stands now."}
	errNoProvider = refusal{http.StatusNotImplemented, "The service has no provider to ask. Start it with --provider or --exec."}
)

// A finding is a person's conclusion about one action, on its way into the log.
type finding struct {
	ref, saw string // the action, and the revision that they saw
	action   receipt.Action
	outcome  chain.Outcome
	warning  note // which they must see first
	recorded bool
	already  bool // it was recorded when the same form was sent before
	refused  error
}

func (f *finding) open() bool { return !f.recorded && f.refused == nil }

func refsOf(findings []*finding) (refs []string) {
	for _, f := range findings {
		refs = append(refs, f.ref)
	}
	return refs
}

// warningID goes in the form, so that consent to one warning is none to another. It
// leaves out the detail after a colon, where a provider's error may differ each time.
func (f *finding) warningID() string {
	gist, _, _ := strings.Cut(f.warning.Text, ": ")
	return canon.Sum([]byte(f.ref + f.saw + string(f.outcome.Status) + gist))[:16]
}

func (v *visit) wasWarned(f *finding) bool {
	return slices.Contains(v.r.PostForm["warned"], f.warningID())
}

// prepare reads the form, and checks each finding against its action and the provider.
// An error is about them all.
func (v *visit) prepare(findings []*finding) error {
	reason, err := v.reason()
	status := receipt.Status(v.Posted("status"))
	if err != nil {
		return err
	} else if status != receipt.Succeeded && status != receipt.Failed || reason == "" {
		return refusal{http.StatusBadRequest, "Say whether it took effect, and how you know."}
	}
	for _, f := range findings {
		f.outcome.Status, f.outcome.Reason, f.outcome.Actor = status, reason, v.Name
		if err := v.compare(f); err != nil {
			return err
		}
	}
	open := slices.DeleteFunc(slices.Clone(findings), func(f *finding) bool { return !f.open() })
	ctx, cancel := context.WithTimeout(v.ctx, providerTime)
	defer cancel()
	if status == receipt.Failed {
		v.warnOfFailing(ctx, open, len(findings) > 1)
		return nil
	}
	return v.warnOfSucceeding(ctx, open)
}

// compare checks a finding against its action as it is now. If this very finding is what changed
// the action, the form was sent twice, and it is reported as recorded.
func (v *visit) compare(f *finding) (err error) {
	if f.action, err = v.log.Action(v.ctx, f.ref); err != nil {
		return err
	}
	receipts, err := v.engine().Receipts(v.ctx, f.ref, maxEvents)
	if f.action.Revision == f.saw && resolve.Needed(&f.action) {
		engine.CompleteFinding((*engine.Outcome)(&f.outcome), &f.action, receipts)
		return err
	}
	f.recorded = slices.ContainsFunc(receipts, func(r receipt.Receipt) bool {
		return r.Kind == receipt.KindFinding && r.Saw == f.saw && r.Actor == v.Name && r.Status == f.outcome.Status && r.ReasonDigest == canon.SumText(f.outcome.Reason)
	})
	if f.already = f.recorded; !f.recorded {
		f.refused = errChanged
	}
	return err
}

func (v *visit) warnOfFailing(ctx context.Context, findings []*finding, several bool) {
	var actions []receipt.Action
	for _, f := range findings {
		actions = append(actions, f.action)
	}
	risks := resolve.Risks(ctx, v.log, v.config.Reconciler, actions...)
	for _, f := range findings {
		risk := clock.Respell(risks[f.ref])
		if risk == "" && several && f.action.State == receipt.Disputed { // a list does not show the evidence
			risk = "it is disputed, so some record says that it took effect"
		}
		if risk != "" {
			f.warning.Text = sentence(risk) + " A retry could make it happen twice."
		}
	}
}

func (v *visit) warnOfSucceeding(ctx context.Context, findings []*finding) error {
	seen := map[string]reconcile.Result{}
	if r := v.config.Reconciler; r != nil {
		// A success lets nothing run again, so a provider that cannot be asked does not stand in its way.
		_ = r.DryRun(ctx, v.log, refsOf(findings), func(result reconcile.Result) { seen[result.Action.Ref] = result })
	}
	for _, f := range findings {
		held, id := seen[f.ref], cmp.Or(f.outcome.ProviderID, f.action.ProviderID)
		switch {
		case held.Verdict == receipt.Mismatched && f.action.State == receipt.Unknown:
			// Record what the provider holds, so that the next finding keeps its id and amount.
			if _, err := v.config.Reconciler.Ask(ctx, v.log, f.ref); err != nil {
				return err
			}
			f.refused = refusal{http.StatusConflict, verdictOf(&held) + " Your finding was not recorded. Look at it again."}
			continue
		case held.Verdict == receipt.Missing:
			f.warning.Text = verdictOf(&held)
		case held.Verdict == receipt.Matched && id == "":
			f.outcome.ProviderID, id = held.ProviderID, held.ProviderID
		case held.Verdict == receipt.Matched && held.ProviderID != "" && id != held.ProviderID:
			f.warning.Text = fmt.Sprintf("The provider holds it as %s, not %s.", held.ProviderID, id)
		}
		shared, other, err := v.engine().SharedID(v.ctx, &f.action, id)
		if err != nil {
			return err
		} else if shared != "" {
			f.warning = note{text.Joined(" ", sentence(shared), f.warning.Text), "/actions/" + other}
		}
	}
	return nil
}

// record signs a finding that is still open. It drafts the receipt itself, since
// [chain.Log.Resolve] counts a reason in bytes, which leaves Japanese a third of the room.
func (v *visit) record(f *finding) {
	if !f.open() {
		return
	}
	o := &f.outcome
	_, f.refused = v.log.Append(v.ctx, receipt.Receipt{Kind: receipt.KindFinding, Ref: f.ref, Saw: f.saw, Actor: o.Actor, Status: o.Status,
		ProviderID: o.ProviderID, Confirmed: o.Confirmed, ReasonDigest: canon.SumText(o.Reason)}, []byte(o.Reason))
	if f.recorded = f.refused == nil; wire.Code(f.refused) == "stale_finding" {
		f.refused = nil
		if err := v.compare(f); err != nil || f.open() {
			f.refused = cmp.Or[error](err, errChanged)
		}
	}
}

func verdictOf(r *reconcile.Result) string {
	return sentence(text.Joined(": ", map[receipt.Status]string{
		receipt.Matched:    "The provider holds it as it was meant",
		receipt.Missing:    "The provider has no record of it, and none can still arrive",
		receipt.Mismatched: "The provider holds something else",
		receipt.Unknown:    "Asking did not resolve it",
	}[r.Verdict], clock.Respell(r.Reason)))
}

func (v *visit) ask() error {
	if v.config.Reconciler == nil {
		return errNoProvider
	}
	if r, err := v.config.Reconciler.Ask(v.ctx, v.log, v.r.PathValue("ref")); err != nil {
		v.explain(err)
	} else {
		v.Notice = verdictOf(&r)
	}
	return v.action()
}

func (v *visit) resolve() error {
	a, err := v.log.Action(v.ctx, v.r.PathValue("ref"))
	if err != nil {
		return err
	}
	f := &finding{ref: a.Ref, saw: v.Posted("revision"), outcome: chain.Outcome{ProviderID: v.Posted("provider_id")}}
	if f.outcome.Confirmed, err = v.amountPaid(&a); err == nil {
		err = v.prepare([]*finding{f})
	}
	var again actionPage
	if accepted := v.Posted("despite") == "yes" && (v.wasWarned(f) || v.Posted("warned") == ""); err == nil && f.warning.Text != "" && !accepted {
		again.Warning, again.Warned = f.warning, f.warningID()
		err = refusal{http.StatusConflict, "Nothing was recorded yet. Read the warning in the form."}
	} else if err == nil {
		v.record(f)
		err = f.refused
	}
	if err == nil {
		return v.onward("/actions/"+a.Ref, a.Ref)
	}
	if errors.Is(f.refused, errChanged) {
		v.r.PostForm.Del("status") // they must conclude anew
	}
	v.explain(err)
	return v.showAction(again)
}

// amountPaid reads what the person says was paid, if that is not what was meant.
func (v *visit) amountPaid(a *receipt.Action) (none receipt.Confirmed, _ error) {
	typed, pay := v.Posted("amount"), a.Intent.Payment
	if typed == "" || pay == nil || v.Posted("status") != string(receipt.Succeeded) {
		return none, nil
	}
	n, err := money.Parse(typed, 0)
	places, _ := money.Decimals(pay.Currency)
	minor, whole := money.Shift(n.Value, places)
	if err != nil || !whole || n.Negative || !money.Denotes(n.Unit, pay.Currency) {
		return none, refusal{http.StatusBadRequest, fmt.Sprintf("%.40q is not clearly an amount of %s. Write it like %s.", typed, money.Name(pay.Currency), money.Major(a.Amount(), pay.Currency))}
	}
	return receipt.Confirmed{Amount: minor, Currency: pay.Currency}, nil
}
