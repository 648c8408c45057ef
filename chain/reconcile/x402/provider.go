package x402

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/receipt"
)

// clockSkew is how far the log's clock may be ahead of a chain's.
const clockSkew = 10 * time.Minute

// Provider finds x402 payments through JSON-RPC nodes: give a URL for each chain.
// Of several for one chain, the first that answers is used. No error holds more of
// a URL than its host.
func Provider(nodeURLs ...string) (reconcile.Provider, error) {
	if len(nodeURLs) == 0 {
		return reconcile.Provider{}, errors.New("x402 needs the URL of a node")
	}
	nodes := make([]*evm.Client, len(nodeURLs))
	for i, url := range nodeURLs {
		var err error
		if nodes[i], err = evm.NewClient(url); err != nil {
			return reconcile.Provider{}, fmt.Errorf("node %d: %w", i+1, err)
		}
	}
	find := func(ctx context.Context, queries []reconcile.Query) ([]reconcile.Evidence, error) {
		l := lookup{unasked: nodes, ledgers: map[int64]*ledger{}}
		evidence := make([]reconcile.Evidence, len(queries))
		for i := range queries {
			evidence[i].Records, evidence[i].Time, evidence[i].Err = l.find(ctx, &queries[i])
		}
		return evidence, nil
	}
	return reconcile.Provider{Name: x402.Provider, Covers: x402.Covers, Find: find, Batch: 100, Conclusive: true}, nil
}

// A lookup is one call of Find. It sees each chain as of one moment.
type lookup struct {
	unasked []*evm.Client
	ledgers map[int64]*ledger
	faults  []string
}

// ledger returns a chain, from a node that says that it is on it.
func (l *lookup) ledger(ctx context.Context, chain int64) (*ledger, error) {
	for ; l.ledgers[chain] == nil && len(l.unasked) > 0; l.unasked = l.unasked[1:] {
		id, opened, err := openLedger(ctx, l.unasked[0])
		if err != nil {
			l.faults = append(l.faults, "; one failed: "+err.Error())
		} else if l.ledgers[id] == nil {
			l.ledgers[id] = opened
			l.faults = append(l.faults, fmt.Sprintf("; one is on chain %d", id))
		}
	}
	if l.ledgers[chain] == nil {
		return nil, fmt.Errorf("no node answers for chain %d%s", chain, strings.Join(l.faults, ""))
	}
	return l.ledgers[chain], nil
}

// find returns what became of each of an action's payments, and the time of the
// finalized block.
func (l *lookup) find(ctx context.Context, q *reconcile.Query) (records []reconcile.Record, _ time.Time, err error) {
	a := &q.Action
	asset, err := x402.ParseAsset(a.Intent.Payment.Currency)
	if err != nil {
		return nil, time.Time{}, err
	}
	home, err := l.ledger(ctx, asset.Chain)
	if err != nil {
		return nil, time.Time{}, err
	}
	for _, body := range q.Dispatches {
		r, err := l.follow(ctx, q, body)
		if err != nil {
			return nil, time.Time{}, err
		}
		if r.Currency == asset.String() {
			r.Currency = a.Intent.Payment.Currency // in the intent's letter case
		}
		// An outcome may have named the payment by its transaction.
		if r.PaymentHash != "" && strings.EqualFold(a.ProviderID, r.PaymentHash) {
			r.Alias = a.ProviderID
		}
		records = append(records, r)
	}
	if slices.ContainsFunc(records, func(r reconcile.Record) bool { return r.State == receipt.Succeeded }) {
		// A payment that has expired, in blocks that are not yet final, is not counted as a second one.
		records = slices.DeleteFunc(records, func(r reconcile.Record) bool { return r.ProviderStatus == expired || r.ProviderStatus == canceled })
	} else if !a.Since.IsZero() {
		return nil, time.Time{}, errors.New("the log was restored, and may have forgotten a signed payment")
	}
	return records, home.final.Time(), nil
}

func (l *lookup) follow(ctx context.Context, q *reconcile.Query, body []byte) (reconcile.Record, error) {
	p, err := readDispatch(&q.Action, body)
	if err != nil {
		return reconcile.Record{}, err
	}
	chain, err := l.ledger(ctx, p.Asset.Chain)
	if err != nil {
		return reconcile.Record{}, err
	}
	// A late attempt's payment need not be sought from the time of the first.
	since := q.Since
	if signed := p.Expires.Add(-x402.MaxLife); signed.After(since) && signed.Before(q.Action.Expires) {
		since = signed
	}
	return chain.fate(ctx, p, since.Add(-clockSkew))
}

// readDispatch reads the body of one of an action's dispatches.
func readDispatch(a *receipt.Action, body []byte) (*x402.Payload, error) {
	if body == nil {
		return nil, errors.New("a signed payment of the action has been erased")
	}
	p, err := x402.ParsePayload(body)
	if err != nil || p.Version != 1 {
		return p, err
	}
	asset, err := x402.ParseAsset(a.Intent.Payment.Currency)
	p.Asset.Token = asset.Token
	return p, err
}
