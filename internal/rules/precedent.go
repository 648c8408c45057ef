package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A gateway must find the earlier actions that a request could be a repeat of:
// its precedents. This file keeps them in short lists, so that the search costs the
// same however long the log is. As with trails, only a writer keeps the lists, and
// no rule reads them. They cover the actions whose scope is a [RailScope].
//
// The lists span agents, since all of a rail's agents spend from one account, and
// ignore letter case, since a provider may.

const (
	railScheme = "rail://"
	// KeyEvent starts the context's event of a request that had its own idempotency key.
	KeyEvent = "key:"
	// IdenticalStep is the context's step in a replay of a request that nothing told
	// apart from the earlier one.
	IdenticalStep = "identical"
	// Unheard is the code of a success that its caller did not wait to hear.
	Unheard = "unheard"

	// keptSuccesses is how many successes of the same money are listed. Of those
	// without an id, only the newest can be within the window.
	keptSuccesses = 8
	keptIdentical = 100
)

// A RailScope is the scope of a gateway's action, in parts. As text it reads
// rail://stripe/cus_1>acct_1#order-7, or rail://stripe/pi_1?4200-USD.
type RailScope struct {
	// Parties names the rail, the account and the parties. It holds no >, ? or #.
	Parties string `json:"parties"`
	// Payee names whom the payer among the Parties pays, if the request said.
	Payee string `json:"payee,omitzero"`
	// Money is the request's amount and currency, if the intent's payment is not just that.
	Money string `json:"money,omitzero"`
	// Rest says that the request named no amount, and so asked for all that was left.
	Rest bool `json:"rest,omitzero"`
	// ID is the business id, if the request had one.
	ID string `json:"id,omitzero"`
}

func (r RailScope) String() string {
	text, query := railScheme+r.Parties, r.Money
	if r.Payee != "" {
		text += ">" + r.Payee
	}
	if r.Rest {
		query += "+rest"
	}
	if query != "" {
		text += "?" + query
	}
	if r.ID != "" {
		text += "#" + r.ID
	}
	return text
}

// ParseRailScope reports false for a scope that no gateway wrote.
func ParseRailScope(scope string) (r RailScope, ok bool) {
	if scope, ok = strings.CutPrefix(scope, railScheme); ok {
		scope, r.ID, _ = strings.Cut(scope, "#")
		r.Parties, r.Money, _ = strings.Cut(scope, "?")
		r.Parties, r.Payee, _ = strings.Cut(r.Parties, ">")
		r.Money, r.Rest = strings.CutSuffix(r.Money, "+rest")
	}
	return r, ok
}

// RailScopeOf reports false for an intent that no gateway would claim: its type and its
// scope start with the name of one rail.
func RailScopeOf(in *receipt.Intent) (RailScope, bool) {
	r, ok := ParseRailScope(in.Scope)
	rail, _, _ := strings.Cut(r.Parties, "/")
	return r, ok && strings.HasPrefix(in.Type, rail+".")
}

// SharesParties reports whether two requests could be about the same parties. A payee
// that is left out could be any, since a retry may add or drop it.
func (r RailScope) SharesParties(other RailScope) bool {
	return strings.EqualFold(r.Parties, other.Parties) && (r.Payee == "" || other.Payee == "" || strings.EqualFold(r.Payee, other.Payee))
}

// MoneyOf spells a payment as the Money of a [RailScope].
func MoneyOf(p *receipt.Payment) string {
	if p == nil {
		return ""
	}
	return p.Amount + "-" + p.Currency
}

func openKey(r RailScope) string { return trails.byText("rail open", strings.ToLower(r.Parties)) }

func ownKeyKey(event string) string { return trails.byText("rail key", event) }

// idWord matches a number or a word of an id.
var idWord = text.Pattern(`[0-9]+|[^0-9\pP\pZ]+`)

// namesakeKey is one for the ways in which a model may write an id anew: 7, 7.0, 007, #7
// and "Order 7". It keeps other words, since deposit-7 and balance-7 are two payments.
func namesakeKey(in *receipt.Intent) string {
	id := strings.ToLower(strings.TrimPrefix(in.ID, in.Type+":"))
	words := idWord().FindAllString(strings.TrimSuffix(id, ".0"), -1)
	if len(words) > 1 && slices.Contains([]string{"order", "ord", "invoice", "inv"}, words[0]) {
		words = words[1:]
	}
	for i, word := range words {
		words[i] = cmp.Or(strings.TrimLeft(word, "0"), "0")
	}
	return trails.byText("rail id", strings.ToLower(in.Type), cmp.Or(strings.Join(words, " "), id))
}

var identicalKey = trails.byText("rail identical")

// anyPayee stands for the payee in the list of all successes that name one.
const anyPayee = "*"

// successKeys returns the lists of successes that have the money of an intent and one of
// some payees, among those with an id or those without. Two requests for the rest are the
// same money, although the first leaves less for the second.
func successKeys(in *receipt.Intent, r RailScope, withID bool, payees ...string) (keys []string) {
	field, money := "rail paid", r.Money
	if withID {
		field = "rail paid id"
	}
	if money == "" {
		money = MoneyOf(in.Payment)
	}
	for _, payee := range payees {
		operation, parties := strings.ToLower(in.Type), strings.ToLower(r.Parties+">"+payee)
		if keys = append(keys, trails.byText(field, operation, parties, money)); r.Rest {
			keys = append(keys, trails.byText(field, operation, parties, "+rest"))
		}
	}
	return keys
}

// An Opening packs an open action into one number: its Seq, shifted left over a bit that says
// whether it has a business id.
type Opening int64

// Seq returns that of the action's first authorization.
func (o Opening) Seq() int64 { return int64(o >> 1) }

// HasID reports whether the action has a business id.
func (o Opening) HasID() bool { return o&1 == 1 }

// listPrecedent updates a writer's lists if an action's state has changed.
func (s *State) listPrecedent(before, after *receipt.Action) {
	r, ok := RailScopeOf(&after.Intent)
	if !ok || before.State == after.State {
		return
	}
	if isOpen(before.State) != isOpen(after.State) {
		key, this := openKey(r), Opening(after.Seq<<1)
		if r.ID != "" {
			this++
		}
		open, _ := get[[]Opening](s, key)
		open = without(open, this)
		if isOpen(after.State) && len(open) < maxOpen { // a gateway sends nothing that is not listed
			open = append(open, this)
		}
		put(s, key, open)
	}
	if after.State == receipt.Succeeded {
		payees := []string{r.Payee}
		if r.Payee != "" {
			payees = append(payees, anyPayee)
		}
		for _, key := range successKeys(&after.Intent, r, r.ID != "", payees...) {
			refs, _ := get[[]string](s, key)
			put(s, key, append(s.withRoom(without(refs, after.Ref)), strings.Clone(after.Ref)))
		}
	}
}

// withRoom drops one success from a full list. It prefers the oldest whose caller was told of it:
// that one's repeat window has begun, and ends before a newer one's. A success that no caller has
// heard of must still be replayed, however late the retry comes.
func (s *State) withRoom(refs []string) []string {
	if len(refs) < keptSuccesses {
		return refs
	}
	i := max(0, slices.IndexFunc(refs, func(ref string) bool {
		a := &s.named(ref).Public
		return a.State == receipt.Failed || a.ResultDigest != "" && a.Code != Unheard
	}))
	return slices.Delete(refs, i, i+1)
}

// listOwnKey lists an authorization's action under its own key and its business id.
func (s *State) listOwnKey(r *receipt.Receipt) {
	scope, ok := RailScopeOf(r.Intent)
	if s.changed == nil || !ok {
		return
	}
	if strings.HasPrefix(r.Context.Event, KeyEvent) {
		s.listLast(ownKeyKey(r.Context.Event), r.Ref)
	}
	if scope.ID != "" {
		s.listLast(namesakeKey(r.Intent), r.Ref)
	}
}

// listLast puts an action last in a list, and drops those that have failed.
func (s *State) listLast(key, ref string) {
	refs, _ := get[[]string](s, key)
	refs = slices.DeleteFunc(without(refs, ref), func(other string) bool { return s.named(other).Public.State == receipt.Failed })
	if len(refs) < maxFacts {
		put(s, key, append(refs, strings.Clone(ref)))
	}
}

// An IdenticalReplay is the latest such replay of one action, by the seqs of the two.
type IdenticalReplay struct{ Action, Replay int64 }

func (s *State) listIdentical(r *receipt.Receipt, a *receipt.Action) {
	if s.changed == nil || r.Kind != receipt.KindReplay || r.Context.Step != IdenticalStep || !strings.HasPrefix(a.Intent.Scope, railScheme) {
		return
	}
	list, _ := get[[]IdenticalReplay](s, identicalKey)
	list = slices.DeleteFunc(slices.Clone(list), func(i IdenticalReplay) bool { return i.Action == a.Seq })
	put(s, identicalKey, lastN(append(list, IdenticalReplay{a.Seq, r.Seq}), keptIdentical))
}

// without returns a copy, since a stored list must not be changed.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(append(make([]T, 0, len(list)+1), list...), func(other T) bool { return other == item })
}

func lastN[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// Openings returns the open actions with a scope's Parties and any payee, in the order in which they opened.
func (s *State) Openings(r RailScope) ([]Opening, error) {
	open, _ := get[[]Opening](s, openKey(r))
	return open, s.finish(nil)
}

// KeyHolders returns the actions that were authorized with an own key, in that order.
func (s *State) KeyHolders(event string) ([]string, error) {
	refs, _ := get[[]string](s, ownKeyKey(event))
	return refs, s.finish(nil)
}

// Namesakes returns the actions that were authorized with an intent's id, by any agent
// and in any spelling, in that order.
func (s *State) Namesakes(in *receipt.Intent) ([]string, error) {
	refs, _ := get[[]string](s, namesakeKey(in))
	return refs, s.finish(nil)
}

// Successes returns the latest actions that succeeded with an intent's money, oldest
// first: those with a business id, or those without.
func (s *State) Successes(in *receipt.Intent, r RailScope, withID bool) (refs []string, err error) {
	for _, key := range successKeys(in, r, withID, "", cmp.Or(r.Payee, anyPayee)) {
		listed, _ := get[[]string](s, key)
		refs = append(slices.DeleteFunc(refs, func(ref string) bool { return slices.Contains(listed, ref) }), listed...)
	}
	return refs, s.finish(nil)
}

// IdenticalReplays returns the latest, oldest first.
func (s *State) IdenticalReplays() ([]IdenticalReplay, error) {
	list, _ := get[[]IdenticalReplay](s, identicalKey)
	return list, s.finish(nil)
}

// Budgeted reports whether a mandate with a currency binds an agent's payments, or those of its team's lead.
func (s *State) Budgeted(agent string) (bool, error) {
	if err := s.LoadHead(); err != nil { // it says whether the log can have teams
		return false, err
	}
	return s.agent(agent).BoundPayments || s.boundBy(agent, true) != "", s.finish(nil)
}
