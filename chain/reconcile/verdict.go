package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// The codes of an unknown verdict that can cast doubt on an ended action too.
const (
	lookupFailed = "lookup_failed"
	processing   = "processing"
	tooEarly     = "too_early"
	noClock      = "no_clock"
	untagged     = "untagged"
	otherAccount = "other_account"
	notListed    = "not_listed"
	noProvider   = "no_provider"
)

type verdict struct {
	status       receipt.Status
	code, reason string
	record       Record
}

func unknown(code, format string, args ...any) verdict {
	return verdict{status: receipt.Unknown, code: code, reason: clip(fmt.Sprintf(format, args...))}
}

func mismatched(r Record, code, format string, args ...any) verdict {
	return verdict{receipt.Mismatched, code, clip(fmt.Sprintf(format, args...)), r}
}

func (l *look) judge(ctx context.Context) (v verdict, err error) {
	records, err := l.records()
	if err != nil {
		return unknown(lookupFailed, "%s: %v", l.provider.Name, err), nil
	}
	live := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.State == receipt.Failed })
	paid := slices.IndexFunc(live, func(r Record) bool { return r.State == receipt.Succeeded })
	switch {
	case len(live) == 0:
		v = l.judgeAbsence(records)
	case paid < 0:
		v = unknown(processing, "%s has not finished with %s", l.provider.Name, live[0].ID)
		v.record = Record{ID: live[0].ID, ProviderStatus: live[0].ProviderStatus}
	case len(live) > 1:
		var ids []string
		for _, r := range live {
			ids = append(ids, r.ID)
		}
		v = mismatched(live[paid], "second_effect", "%s holds %d for it: %s", l.provider.Name, len(live), strings.Join(ids, ", "))
	default:
		v, err = l.judgeEffect(ctx, live[0])
	}
	if l.Action.State == receipt.Pending && v.status == receipt.Mismatched {
		v = unknown(tooEarly, "it is still pending, but %s", v.reason)
	}
	return v, err
}

// records returns the evidence checked, in order of id, with each record once.
func (l *look) records() ([]Record, error) {
	if l.evidence.Err != nil {
		return nil, l.evidence.Err
	}
	records := slices.Clone(l.evidence.Records)
	var c syntax.Checker
	for i := range records {
		r := &records[i]
		if r.Alias != "" && r.Alias == l.Action.ProviderID {
			r.ID, r.Alias = r.Alias, r.ID
		}
		r.Currency, r.ConvertedCurrency = syntax.Currency(r.Currency), syntax.Currency(r.ConvertedCurrency)
		c.Need("a record's id", r.ID)
		c.Need("a record's state", string(r.State))
		syntax.OneOf(&c, "a record's state", r.State, receipt.Succeeded, receipt.Pending, receipt.Failed)
		c.Text("a record's provider_status", r.ProviderStatus)
		c.Amount("a record's amount", r.Amount)
		c.Amount("a record's refunded amount", r.Refunded)
		if r.State == receipt.Succeeded && l.Action.Intent.Payment != nil && !r.Unpriced {
			c.Need("a record's amount", r.Amount)
			c.Need("a record's currency", r.Currency)
		}
	}
	for _, refund := range l.evidence.Refunds {
		c.Amount("a refund's amount", refund.Amount)
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(records), c.Err
}

// judgeAbsence is for an action of which the provider holds only failures, if anything.
func (l *look) judgeAbsence(failures []Record) verdict {
	a, v := &l.Action, verdict{status: receipt.Missing}
	for _, r := range failures {
		v.record = Record{ProviderStatus: r.ProviderStatus}
		if a.State == receipt.Succeeded && r.ID == a.ProviderID {
			return mismatched(Record{ID: r.ID, ProviderStatus: r.ProviderStatus}, "contradicted", "%s did not take effect", r.ID)
		}
	}
	if l.AwaitsApproval && !l.evidence.ApprovalClosed && a.State != receipt.Succeeded {
		return unknown(ApprovalRequired, "%s will carry it out if a person approves it there, and does not show that it was turned down", l.provider.Name)
	}
	switch instead, early := l.notFinal(); {
	case l.evidence.Unlisted != "" && a.Tagged && (!early || a.State != receipt.Pending): // waiting would not help
		return unknown(notListed, "%s shows nothing for it, but %s", l.provider.Name, l.evidence.Unlisted)
	case early && !foundMissing(a): // an earlier finding of missing has already waited
		return instead
	}
	// A retry under a key that is still kept is safe whichever account was read.
	unguarded := a.State != receipt.Succeeded && !l.provider.guardsRetry(a, l.started)
	if len(failures) == 0 && (a.State != receipt.Failed || foundMissing(a) && unguarded) {
		if instead, doubted := l.landmarks.doubt(a.Ref, unguarded); doubted {
			return instead
		}
	}
	if a.State == receipt.Succeeded {
		v.code, v.reason = "contradicted", "it was reported as done, but "+l.provider.Name+" holds nothing for it"
	}
	return v
}

// notFinal returns why the action's absence cannot be final yet, if it cannot.
func (l *look) notFinal() (_ verdict, early bool) {
	a := &l.Action
	final := func(started time.Time) error {
		return rules.Final(a, &receipt.Lookup{Started: started, WaitSeconds: l.waitSeconds()})
	}
	if err := final(l.started); err != nil && !a.Tagged {
		return unknown(untagged, "%v", err), true
	} else if err != nil {
		return unknown(tooEarly, "%v", err), true
	}
	// The log's clock may have jumped forward. So the wait must also be over by the
	// provider's clock, or by the time for which this process has watched.
	if final(l.evidence.Time) != nil && final(l.attempt[0].Time.Add(l.watched)) != nil {
		if l.evidence.Time.IsZero() {
			return unknown(noClock, "%s holds nothing, but did not give its time, and this machine's clock alone is no proof", l.provider.Name), true
		}
		return unknown(tooEarly, "by the clock of %s it is %s, and too early to call it missing", l.provider.Name,
			l.evidence.Time.UTC().Format(time.RFC3339)), true
	}
	return verdict{}, false
}

// waitSeconds is how long after the lease an effect could still appear.
func (l *look) waitSeconds() int64 {
	flight := l.provider.FlightTime
	if slices.ContainsFunc(l.attempt, func(r receipt.Receipt) bool { return r.Code == Stored500 }) {
		flight = max(flight, l.provider.KeyLifetime)
	}
	return int64((max(flight, 0) + max(l.provider.LookupLag, 0) + time.Second - 1) / time.Second)
}

// judgeEffect compares the one effect that the provider holds with what was meant.
func (l *look) judgeEffect(ctx context.Context, r Record) (verdict, error) {
	a := &l.Action
	for _, id := range []string{r.ID, r.Alias} {
		if owner, err := (*engine.Log)(l.log).Owner(ctx, a.Intent, id); err != nil {
			return verdict{}, err
		} else if owner != "" && owner != a.Ref {
			return mismatched(r, "shared_provider_id", "%s already confirms action %s", id, owner), nil
		}
	}
	p := a.Intent.Payment
	switch {
	case r.Mismatch != "":
		return mismatched(r, r.Mismatch, "%s is marked %s", r.ID, r.Mismatch), nil
	case a.State == receipt.Succeeded && a.ProviderID != "" && a.ProviderID != r.ID:
		return mismatched(r, "second_effect", "it was reported as %s, but %s holds %s", a.ProviderID, l.provider.Name, r.ID), nil
	case p == nil || r.Unpriced:
		return verdict{status: receipt.Matched, record: r}, nil
	case r.Currency != p.Currency || r.Amount != a.Amount():
		return mismatched(r, "other_amount", "%s is for %s, not %s", r.ID, money.Format(r.Amount, r.Currency), money.Format(a.Amount(), p.Currency)), nil
	case r.Payee != "" && p.Payee != "" && money.Party(r.Payee) != money.Party(p.Payee):
		return mismatched(r, "other_payee", "%s went to %s, not %s", r.ID, r.Payee, p.Payee), nil
	}
	outside, err := l.refundedOutside(ctx, r.Refunded)
	if outside.Sign() > 0 {
		return mismatched(r, "refunded", "%s of %s was refunded, but not through this log", money.Format(outside.String(), p.Currency), r.ID), err
	}
	return verdict{status: receipt.Matched, record: r}, err
}

// refundedOutside returns the part of a refunded amount that no refund in the log
// can account for. The state is newer than the lookup, so it has every refund
// that the provider can have seen.
func (l *look) refundedOutside(ctx context.Context, refunded string) (*big.Int, error) {
	rest := money.Int(refunded)
	if rest.Sign() == 0 {
		return rest, nil
	}
	counted := map[string]bool{}
	a, err := l.log.Action(ctx, l.Action.Ref)
	for i := 0; i < len(a.ReversedBy) && err == nil; i++ {
		var refund receipt.Action
		if refund, err = l.log.Action(ctx, a.ReversedBy[i]); refund.State != receipt.Failed {
			rest.Sub(rest, money.Int(cmp.Or(refund.Amount(), a.Amount())))
			counted[refund.Ref] = true
		}
	}
	for i := 0; i < len(l.evidence.Refunds) && err == nil && rest.Sign() > 0; i++ {
		var ref string
		if ref, err = l.refunder(ctx, l.evidence.Refunds[i]); ref != "" && !counted[ref] {
			rest.Sub(rest, money.Int(l.evidence.Refunds[i].Amount))
			counted[ref] = true // an action that refunded twice accounts for one
		}
	}
	return rest, err
}

// refunder returns the action_ref of the action that made a refund, or "". It may
// be any agent's, and need not name what it reverses.
func (l *look) refunder(ctx context.Context, refund Refund) (string, error) {
	for _, provider := range []string{l.provider.Name, ""} {
		like := receipt.Intent{Payment: &receipt.Payment{Provider: provider}}
		if ref, err := (*engine.Log)(l.log).Owner(ctx, like, refund.ID); ref != "" || err != nil {
			return ref, err
		}
	}
	if syntax.IsHex(refund.Ref, 64) && refund.Ref != l.Action.Ref {
		if _, err := l.log.Action(ctx, refund.Ref); !errors.Is(err, chain.ErrNoAction) {
			return refund.Ref, err
		}
	}
	// An action that is no payment, such as an MCP tool's, has its ids apart.
	for a, err := range l.log.List(ctx, chain.Query{ProviderID: cmp.Or(refund.ID, "?"), States: []receipt.Status{receipt.Succeeded}}) {
		if err != nil || a.Intent.Payment == nil {
			return a.Ref, err
		}
	}
	return "", nil
}
