package audit

import (
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Voucher is someone on whose word an outcome rests.
type Voucher string

// The vouchers. A cosigner's is its role: "counterparty" or "reviewer".
const (
	ByAgent     Voucher = "agent"           // the caller reported it, and the log wrote that down
	BySignature Voucher = "agent_signature" // the agent signed its report with its own key
	ByGateway   Voucher = "gateway"         // the gateway sent the request, and read the reply
	ByProvider  Voucher = "provider"        // a look at the provider's record found it
	ByOperator  Voucher = "operator"        // a person decided it
)

// voucherOf says whose word a receipt is, or "" if it reports no outcome. A new kind of
// evidence needs a case here, and nothing else.
func voucherOf(r *receipt.Receipt) Voucher {
	switch {
	case r.Kind == receipt.KindOutcome && rules.IsGateway(r.Actor):
		return ByGateway
	case r.Kind == receipt.KindOutcome && r.AgentSignature != nil:
		return BySignature
	case r.Kind == receipt.KindOutcome:
		return ByAgent
	case r.Kind == receipt.KindFinding && r.Lookup != nil:
		return ByProvider
	case r.Kind == receipt.KindFinding:
		return ByOperator
	}
	return ""
}

// impliedState is the state for which a report with each status vouches.
var impliedState = map[receipt.Status]receipt.Status{
	receipt.Succeeded: receipt.Succeeded, receipt.Matched: receipt.Succeeded,
	receipt.Failed: receipt.Failed, receipt.Declined: receipt.Failed, receipt.Missing: receipt.Failed,
}

// noteVoucher keeps the vouchers of the action's present state. The usual case, the
// agent alone, is kept as none, so that it needs no dossier.
func (s *step) noteVoucher() {
	var all []Voucher
	if s.before.State == s.after.State {
		all = s.dossier.vouchers()
	}
	if v := voucherOf(&s.Receipt); v != "" && impliedState[s.Receipt.Status] == s.after.State && !slices.Contains(all, v) {
		all = append(slices.Clone(all), v)
	}
	if len(all) == 1 && all[0] == ByAgent {
		all = nil
	}
	if !slices.Equal(all, s.dossier.Vouchers) {
		s.dossier.Vouchers, s.changed = all, true
	}
}

func (d *dossier) vouchers() []Voucher {
	if len(d.Vouchers) == 0 {
		return []Voucher{ByAgent}
	}
	return d.Vouchers
}

// Vouchers returns who vouches for an action's outcome, in the order in which they did,
// and the keys that have cosigned it. An action that is open has neither.
//
// A cosignature counts only on a report of the success that stands: one on a failure,
// on an earlier attempt or on another provider id says something else.
func (a *Audit) Vouchers(action *receipt.Action) (vouchers []Voucher, cosigners []string) {
	if action.State != receipt.Succeeded && action.State != receipt.Failed {
		return nil, nil
	}
	d := recall[dossier](a, actionNote+action.Ref)
	if vouchers = d.vouchers(); action.State == receipt.Failed || len(action.Cosigners) == 0 {
		return vouchers, nil
	}
	for _, id := range slices.Compact([]string{action.ProviderID, ""}) {
		for _, c := range recall[[]cosignature](a, cosignedNote+digest(action.Ref, d.Retry, id)) {
			if !slices.Contains(vouchers, c.Role) {
				vouchers = append(vouchers, c.Role)
			}
			if !slices.Contains(cosigners, c.Key) {
				cosigners = append(cosigners, c.Key)
			}
		}
	}
	return vouchers, cosigners
}

// HasCosigned reports whether a key, in hex, has cosigned any report of a success.
func (a *Audit) HasCosigned(key string) bool { return recall[bool](a, cosignerNote+key) }

type cosignature struct {
	Key  string
	Role Voucher
}

// noteSuccess notes which success each report is of, and who cosigns which.
//
// Most actions end with the one outcome of a pending attempt, and a note for each would
// add a fifth to the verifier's index. So that outcome is noted only if another receipt
// follows, when it is still the action's revision.
func (a *Audit) noteSuccess(s *step) {
	note := func(hash, providerID string) {
		a.memory.Note(successKey(hash), new(digest(s.after.Ref, s.dossier.Retry, providerID)))
		s.dossier.Noted, s.changed = true, true
	}
	if s.before.State == receipt.Succeeded && !s.dossier.Noted {
		note(s.before.Revision, s.before.ProviderID)
	}
	switch r := &s.Receipt; {
	case r.Kind == receipt.KindOutcome && s.before.State == receipt.Pending && s.after.State == receipt.Succeeded && !s.dossier.Noted:
	case impliedState[r.Status] == receipt.Succeeded && (r.Claim == "" || r.Claim == s.after.Claim):
		note(s.ID, r.ProviderID)
	case r.Kind == receipt.KindCosignature:
		if success := recall[string](a, successKey(r.Outcome)); success != "" {
			all := recall[[]cosignature](a, cosignedNote+success)
			a.memory.Note(cosignedNote+success, new(append(all, cosignature{r.Endorsement.Key, Voucher(r.Role)})))
			a.memory.Note(cosignerNote+r.Endorsement.Key, new(true))
		}
	}
}

// successKey takes the hash of a receipt, in hex.
func successKey(hash string) string { return successNote + hash[:len(hash)/2] }

// VouchersIn is [Audit.Vouchers] for a reader who has one action's receipts, in order, and
// has not replayed the log.
func VouchersIn(action *receipt.Action, entries []*wire.Entry) (vouchers []Voucher) {
	if action.State != receipt.Succeeded && action.State != receipt.Failed {
		return nil
	}
	standing := map[string]bool{} // the reports of the success that stands
	for _, e := range entries {
		r, v := &e.Receipt, voucherOf(&e.Receipt)
		switch implied := impliedState[r.Status]; {
		case r.Attempt > 0:
			vouchers, standing = nil, map[string]bool{}
		case r.Kind == receipt.KindCosignature && standing[r.Outcome]:
			v = Voucher(r.Role)
		case implied != action.State:
			if implied != "" || r.Status == receipt.Mismatched { // the state was another after this
				vouchers = nil
			}
			continue
		case implied == receipt.Succeeded:
			standing[e.ID] = r.ProviderID == "" || r.ProviderID == action.ProviderID
		}
		if v != "" && !slices.Contains(vouchers, v) {
			vouchers = append(vouchers, v)
		}
	}
	return vouchers
}
