package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/receipt"
)

// An identity is what a claim finds: by agent and id if it has an id, else by
// fingerprint. One id covers several actions when a failed one was corrected.
type identity struct {
	Ref string // the action last authorized
	// Revived are earlier actions under the id that late evidence took out of failed.
	Revived []string
}

func identityKey(in *receipt.Intent, fingerprint string) string {
	if in.ID == "" {
		return fingerprints.byDigest(fingerprint)
	}
	return identities.byText(in.Agent, in.ID)
}

// related returns the action with this very intent, if there is one, and the other
// actions under its id that have not failed.
func (s *State) related(in *receipt.Intent, fingerprint string) (own *action, others []*action) {
	id, found := get[identity](s, identityKey(in, fingerprint))
	if !found {
		return nil, nil
	}
	refs := append([]string{id.Ref}, id.Revived...)
	for i, ref := range refs {
		switch a := s.named(ref); {
		case slices.Index(refs, ref) < i:
		case len(Differences(in, &a.Public.Intent)) == 0:
			own = a
		case a.Public.State != receipt.Failed:
			others = append(others, a)
		}
	}
	if own == nil {
		if displaced, found := get[identity](s, fingerprints.byDigest(fingerprint)); found {
			own = s.named(displaced.Ref)
		}
	}
	return own, others
}

// identify makes a the action that its intent finds. The action that it
// displaces stays within reach by fingerprint, in case the caller returns to it.
func (s *State) identify(a *receipt.Action, fingerprint string) {
	key := identityKey(&a.Intent, fingerprint)
	id, found := get[identity](s, key)
	if id.Ref == a.Ref {
		return
	}
	if found {
		displaced := &s.named(id.Ref).Public
		put(s, fingerprints.byDigest(displaced.Intent.Fingerprint()), identity{Ref: id.Ref})
	}
	id.Ref = a.Ref
	put(s, key, id)
}

// revive notes that a failed action may have taken effect after all, and reports
// whether another action under its id has gone ahead since.
func (s *State) revive(a *receipt.Action) (overtaken bool) {
	if a.Intent.ID == "" {
		return false
	}
	fingerprint := a.Intent.Fingerprint()
	key := identityKey(&a.Intent, fingerprint)
	if id, _ := get[identity](s, key); id.Ref != a.Ref && !slices.Contains(id.Revived, a.Ref) {
		id.Revived = append(id.Revived, a.Ref)
		put(s, key, id)
	}
	_, others := s.related(&a.Intent, fingerprint)
	return len(others) > 0
}

// Find returns the action_ref of the action with this very intent, or "".
func (s *State) Find(in *receipt.Intent) (ref string, err error) {
	if own, _ := s.related(in, in.Fingerprint()); own != nil {
		ref = own.Public.Ref
	}
	return ref, s.finish(nil)
}

// Named returns the action_ref last authorized under an agent's id, or "".
func (s *State) Named(agent, id string) (string, error) {
	found, _ := get[identity](s, identities.byText(agent, id))
	return found.Ref, s.finish(nil)
}

// Differences names the members in which two intents differ.
func Differences(a, b *receipt.Intent) (names []string) {
	var none receipt.Payment
	p, q := cmp.Or(a.Payment, &none), cmp.Or(b.Payment, &none)
	for _, f := range [...][3]string{
		{"agent_id", a.Agent, b.Agent}, {"action_type", a.Type, b.Type}, {"scope", a.Scope, b.Scope},
		{"id", a.ID, b.ID}, {"args", a.ArgsDigest, b.ArgsDigest}, {"reverses", a.Reverses, b.Reverses},
		{"amount", p.Amount, q.Amount}, {"currency", p.Currency, q.Currency},
		{"provider", p.Provider, q.Provider}, {"payee", p.Payee, q.Payee}, {"payer", p.Payer, q.Payer},
		{"up_to", strconv.FormatBool(p.UpTo), strconv.FormatBool(q.UpTo)},
	} {
		if f[1] != f[2] {
			names = append(names, f[0])
		}
	}
	return names
}

// repeatMark stands before the number in the id of an action that repeats an earlier one.
// Before it comes the first action's id or, if that has none, half of its fingerprint.
const repeatMark = "#repeat-"

// NthRepeat returns the intent of the nth action after the first.
func NthRepeat(first *receipt.Intent, n int) *receipt.Intent {
	if n == 0 {
		return first
	}
	in := *first
	in.ID = cmp.Or(first.ID, first.Fingerprint()[:32]) + repeatMark + strconv.Itoa(n)
	return &in
}

// SplitRepeat undoes [NthRepeat]. An intent whose id has no mark is its own first.
func SplitRepeat(in receipt.Intent) (first receipt.Intent, n int) {
	i := strings.LastIndex(in.ID, repeatMark)
	if i < 0 {
		return in, 0
	}
	id, number := in.ID[:i], in.ID[i+len(repeatMark):]
	if in.ID = ""; id != in.Fingerprint()[:32] {
		in.ID = id
	}
	n, _ = strconv.Atoi(number) // 0 for what is no number
	return in, n
}
