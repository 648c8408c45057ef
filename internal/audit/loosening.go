package audit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// These bound the work that one payment costs. When a further loosening of the same
// thing comes, the oldest stops counting payments; a further currency is not added up.
const (
	maxInForce    = 32
	maxCurrencies = 256
)

// An effect is what came of a loosening. One is in force from its receipt until another
// takes it back, and the payments authorized meanwhile are the money that moved under it.
type effect struct {
	Until time.Time
	Money []Total
}

func effectKey(seq int64) string { return effectNote + strconv.FormatInt(seq, 10) }

func replacedKey(seq int64) string { return replacedNote + strconv.FormatInt(seq, 10) }

// These make the keys of the loosenings in force, by what was loosened.
func ofMandate(id string) string     { return openNote + "mandate " + id }
func ofRelease(agent string) string  { return openNote + "release " + agent }
func ofUnfreeze(agent string) string { return openNote + "unfreeze " + agent }

// ofTrust has an agent only for a key in the role "agent".
func ofTrust(role, key, agent string) string { return openNote + "trust " + role + " " + key + agent }

const ofWaiver = openNote + "waiver"

func (a *Audit) followMandate(r *receipt.Receipt) {
	m := r.Mandate
	a.end(ofMandate(m.ID), r, func(seq int64) bool {
		replaced := recall[receipt.Mandate](a, replacedKey(seq))
		return replaced.ID != "" && len(rules.Looser(&replaced, m, r.Time)) == 0
	})
	a.end(ofRelease(m.Agent), r, always)
	replaced := recall[receipt.Mandate](a, mandateNote+m.ID)
	if m.Version == 1 {
		a.loosened, replaced = a.succeed(m, r.Time)
	}
	if len(a.loosened) > 0 {
		a.memory.Note(replacedKey(r.Seq), &replaced)
		a.begin(ofMandate(m.ID), r)
	}
	if r.Endorsement != nil {
		a.memory.Note(ownerNote+m.ID, &r.Endorsement.Key)
	}
	a.memory.Note(mandateNote+m.ID, m)
	a.memory.Note(boundNote+m.Agent, new(true))
}

func (a *Audit) followControl(r *receipt.Receipt) {
	switch r.Control {
	case "release":
		a.begin(ofRelease(r.Target), r)
		a.noteForerunners(r.Target, nil)
	case "unfreeze":
		a.begin(ofUnfreeze(r.Target), r)
	case "waive":
		a.begin(ofWaiver, r)
	case "trust":
		a.begin(ofTrust(r.Role, r.Target, r.Agent), r)
	case "revoke":
		a.end(ofMandate(r.Target), r, always)
		a.retire(r.Target, r.Time)
	case "freeze":
		a.end(ofUnfreeze(r.Target), r, always)
	case "require":
		a.end(ofWaiver, r, always)
	case "distrust":
		a.end(ofTrust(r.Role, r.Target, r.Agent), r, always)
	}
}

func always(int64) bool { return true }

// begin raises an exception for r and puts it in force, if r loosened anything.
func (a *Audit) begin(key string, r *receipt.Receipt) {
	if len(a.loosened) == 0 {
		return
	}
	x := Exception{Code: LimitLoosened, Seq: r.Seq, Actor: r.Actor, Detail: strings.Join(a.loosened, "; ")}
	if m := r.Mandate; m != nil {
		x.Mandate, x.Detail = m.ID, fmt.Sprintf("mandate %s, version %d: %s", m.ID, m.Version, x.Detail)
	}
	a.raise(x, a.SubjectOfOrder(r))
	inForce := append(recall[[]int64](a, key), r.Seq)
	a.memory.Note(key, new(inForce[max(0, len(inForce)-maxInForce):]))
}

// end takes out of force each loosening under key that r takes back.
func (a *Audit) end(key string, r *receipt.Receipt, takenBack func(seq int64) bool) {
	inForce := recall[[]int64](a, key)
	if len(inForce) == 0 {
		return
	}
	inForce = slices.DeleteFunc(inForce, func(seq int64) bool {
		if !takenBack(seq) {
			return false
		}
		e := recall[effect](a, effectKey(seq))
		e.Until = r.Time
		a.memory.Note(effectKey(seq), &e)
		return true
	})
	a.memory.Note(key, &inForce)
}

// inForceFor returns the loosenings under which a payment is authorized.
func (a *Audit) inForceFor(r *receipt.Receipt) (seqs []int64) {
	keys := []string{ofUnfreeze(r.Intent.Agent)}
	if r.AgentSignature != nil {
		keys = append(keys, ofTrust("agent", r.AgentSignature.Key, r.Intent.Agent))
	}
	if r.Grant == nil {
		keys = append(keys, ofRelease(r.Intent.Agent), ofWaiver)
	}
	for _, id := range packet.Mandates(r.Grant) {
		keys = append(keys, ofMandate(id))
		if owner := recall[string](a, ownerNote+id); owner != "" && !slices.Contains(keys, ofTrust("owner", owner, "")) {
			keys = append(keys, ofTrust("owner", owner, ""))
		}
	}
	for _, key := range keys {
		seqs = append(seqs, recall[[]int64](a, key)...)
	}
	return seqs
}

// countUnderLoosenings moves the totals of the loosenings that an action is under by
// the change in its own. A new attempt follows a failure, which counts for nothing.
func (a *Audit) countUnderLoosenings(s *step) {
	if s.after.Intent.Payment == nil {
		return
	}
	if s.Receipt.Attempt > 0 {
		under := a.inForceFor(&s.Receipt)
		s.dossier.Under, s.changed = under, s.changed || len(under) > 0
	}
	if len(s.dossier.Under) == 0 {
		return
	}
	from, to := totalOf(&s.before), totalOf(&s.after)
	if from == to {
		return
	}
	for _, seq := range s.dossier.Under {
		e := recall[effect](a, effectKey(seq))
		e.add(from, -1)
		e.add(to, +1)
		a.memory.Note(effectKey(seq), &e)
	}
}

func (e *effect) add(t Total, sign int64) {
	i := slices.IndexFunc(e.Money, func(sum Total) bool { return sum.Currency == t.Currency })
	switch {
	case t.Payments == 0, i < 0 && (sign < 0 || len(e.Money) == maxCurrencies):
		return
	case i < 0:
		i, e.Money = len(e.Money), append(e.Money, Total{Currency: t.Currency})
	}
	move := func(sum, amount string) string {
		n := money.Int(amount)
		if sign < 0 {
			n.Neg(n)
		}
		return n.Add(n, money.Int(sum)).String()
	}
	sum := &e.Money[i]
	sum.Payments, sum.Paid, sum.Open = sum.Payments+sign, move(sum.Paid, t.Paid), move(sum.Open, t.Open)
	if sum.Payments == 0 {
		e.Money = slices.Delete(e.Money, i, i+1)
	}
}
