// Package ledger tells an agent what it has already done in a task, in words for a model.
package ledger

import (
	"cmp"
	"context"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxEntries bounds the open actions that are shown, and again the settled ones.
const maxEntries = 200

// A Ledger is a task's actions by what came of them, oldest first.
type Ledger struct {
	Task string `json:"task"`
	// Text is the whole ledger in words.
	Text string  `json:"text"`
	Done []Entry `json:"done"`
	// Open are pending, unknown or disputed.
	Open   []Entry `json:"open"`
	Failed []Entry `json:"failed"`
	// Reversed succeeded, and were then undone in full.
	Reversed []Entry `json:"reversed"`
	// More says that older actions were left out.
	More bool `json:"more"`
}

// An Entry is one action. Amounts are in minor units.
type Entry struct {
	Ref        string         `json:"action_ref"`
	State      receipt.Status `json:"state"`
	Agent      string         `json:"agent_id"`
	Type       string         `json:"action_type"`
	Scope      string         `json:"scope"`
	ID         string         `json:"id,omitzero"`
	Amount     string         `json:"amount,omitzero"`
	Currency   string         `json:"currency,omitzero"`
	Payee      string         `json:"payee,omitzero"`
	ProviderID string         `json:"provider_id,omitzero"`
	Reverses   string         `json:"reverses,omitzero"`
	// ReversedAmount is what refunds that succeeded have given back.
	ReversedAmount string    `json:"reversed_amount,omitzero"`
	Created        time.Time `json:"created"`
	Text           string    `json:"text"`
}

// Read returns the ledger of the actions that q picks by task and agent. Open ones are
// listed apart, so that no number of later successes can hide them. A task's ledger also has
// the sub-agents that the agent started, or it would plan their work again.
func Read(ctx context.Context, log *chain.Log, q chain.Query) (*Ledger, error) {
	l := &Ledger{Task: q.Task, Done: []Entry{}, Open: []Entry{}, Failed: []Entry{}, Reversed: []Entry{}}
	// An action may change state between the two listings. The later one has the
	// last word, and takes every state, so none is missed.
	reader := q.Agent
	if q.Task != "" {
		q.Agent = ""
	}
	actions := map[string]receipt.Action{}
	for _, q.States = range [][]receipt.Status{{receipt.Pending, receipt.Unknown, receipt.Disputed}, nil} {
		count := 0
		for a, err := range log.List(ctx, q) {
			if err != nil {
				return nil, err
			}
			if shown, err := answersFor(ctx, log, reader, a.Intent.Agent); err != nil {
				return nil, err
			} else if !shown {
				continue
			}
			if count++; count > maxEntries {
				l.More = true
				break
			}
			actions[a.Ref] = a
		}
	}
	for _, a := range slices.SortedFunc(maps.Values(actions), func(a, b receipt.Action) int { return cmp.Compare(a.Seq, b.Seq) }) {
		if err := l.add(ctx, log, a, reader); err != nil {
			return nil, err
		}
	}
	l.Text = l.words()
	return l, nil
}

// answersFor reports whether the reader is an agent, or started it or one above it. An empty reader is everyone.
func answersFor(ctx context.Context, log *chain.Log, reader, agent string) (bool, error) {
	for reader != "" && strings.HasPrefix(agent, reader+"/") {
		record, err := log.TrackRecord(ctx, agent)
		if err != nil {
			return false, err
		}
		agent = record.StartedBy
	}
	return reader == "" || agent == reader, nil
}

func (l *Ledger) add(ctx context.Context, log *chain.Log, a receipt.Action, reader string) (err error) {
	in := a.Intent
	e := Entry{Ref: a.Ref, State: a.State, Agent: in.Agent, Type: in.Type, Scope: in.Scope, ID: in.ID,
		Amount: a.Amount(), ProviderID: a.ProviderID, Reverses: in.Reverses, Created: a.Created}
	if in.Payment != nil {
		e.Currency, e.Payee = in.Payment.Currency, in.Payment.Payee
	}
	var args []byte
	if in.ArgsDigest != "" {
		if args, err = log.Body(ctx, a.Ref, in.ArgsDigest); err != nil {
			return err
		}
	}
	var whole bool
	if e.ReversedAmount, whole, err = reversal(ctx, log, a); err != nil {
		return err
	}
	list := &l.Open
	switch {
	case a.State == receipt.Succeeded && whole:
		list = &l.Reversed
	case a.State == receipt.Succeeded:
		list = &l.Done
	case a.State == receipt.Failed:
		list = &l.Failed
	}
	e.Text = e.words(args, reader)
	*list = append(*list, e)
	return nil
}

// reversal returns how much of a payment has been given back, and whether the action is undone in full.
func reversal(ctx context.Context, log *chain.Log, a receipt.Action) (amount string, whole bool, err error) {
	undone := false
	_, back, err := engine.Reversals(&a, func(ref string) (receipt.Action, error) {
		undo, err := log.Action(ctx, ref)
		undone = undone || undo.State == receipt.Succeeded
		return undo, err
	})
	if err != nil || back.Sign() == 0 {
		return "", undone && a.Intent.Payment == nil, err
	}
	paid, succeeded := new(big.Int).SetString(rules.Spent(&a), 10)
	return back.String(), succeeded && back.Cmp(paid) >= 0, nil
}
