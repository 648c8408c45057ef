package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/resolve"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

var errChanged = refusal{http.StatusConflict, "This has changed since you looked at it, so nothing was recorded. Here is how it stands now."}

type actionPage struct {
	timeline.Timeline
	Action           *receipt.Action
	Meaning          string
	Waits, CanAsk    bool
	Anchored         bool
	Risk, Conclusion string // of a form that is shown again
}

func (v *visit) action() error { return v.showAction(actionPage{}) }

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
	if err := cmp.Or(v.addAnchor(&p), v.addApprovals(&p, &a, receipts)); err != nil {
		return err
	}
	p.Action, p.Meaning = &a, timeline.Meaning(&a, clock)
	p.Waits, p.CanAsk = a.State == receipt.Unknown || a.State == receipt.Disputed, v.config.Reconciler != nil && v.Operator()
	if v.Field("decided") == a.Revision {
		v.Notice = "The finding is signed into the log."
	}
	v.Tab = "actions"
	return v.render("action", "Action "+a.Ref[:8], p)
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
	return timeline.Joined(" ", cmp.Or(kind, a.Type), a.Target)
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

func (v *visit) ask() error {
	if v.config.Reconciler == nil {
		return refusal{http.StatusNotImplemented, "The service has no provider to ask. Start it with --provider or --exec."}
	}
	if r, err := v.config.Reconciler.Ask(v.ctx, v.log, v.r.PathValue("ref")); err != nil {
		v.explain(err)
	} else {
		v.Notice = sentence(timeline.Joined(": ", map[receipt.Status]string{
			receipt.Matched:    "The provider holds it as it was meant",
			receipt.Missing:    "The provider has no record of it, and none can still arrive",
			receipt.Mismatched: "The provider holds something else",
			receipt.Unknown:    "Asking did not resolve it",
		}[r.Verdict], clock.Respell(r.Reason)))
	}
	return v.action()
}

func (v *visit) resolve() error {
	a, err := v.log.Action(v.ctx, v.r.PathValue("ref"))
	if err != nil {
		return err
	}
	o := chain.Outcome{Status: receipt.Status(v.Posted("status")), Reason: v.Posted("reason"), ProviderID: v.Posted("provider_id"), Actor: v.Name}
	again := actionPage{Conclusion: string(o.Status)}
	switch {
	case v.Posted("revision") != a.Revision:
		err = errChanged
	case o.Status != receipt.Succeeded && o.Status != receipt.Failed || o.Reason == "":
		err = refusal{http.StatusBadRequest, "Say whether it took effect, and how you know."}
	case o.Status == receipt.Failed && v.Posted("despite") != "yes":
		if again.Risk = clock.Respell(resolve.Risks(v.ctx, v.log, v.config.Reconciler, a)[a.Ref]); again.Risk != "" {
			err = refusal{http.StatusConflict, "Nothing was recorded yet: a retry could make this happen twice. Read the warning in the form."}
		}
	}
	if err == nil {
		a, err = v.log.Resolve(v.ctx, a, o)
	}
	if err == nil {
		return v.redirect("/actions/" + a.Ref + "?decided=" + a.Revision)
	}
	if wire.Code(err) == "stale_finding" || errors.Is(err, errChanged) {
		err, again.Conclusion = errChanged, ""
	}
	v.explain(err)
	return v.showAction(again)
}
