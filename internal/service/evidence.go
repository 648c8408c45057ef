package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/provider/command"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/receipt"
)

// A caller that can read a provider's records itself gets a query, looks, and sends back
// what it found. The reconciler judges that as it would any provider's evidence.

// lookupQuery says what to look for.
func (c *call) lookupQuery() error {
	a, err := c.action(c.request.PathValue("ref"))
	return c.ok(struct {
		Action   receipt.Action `json:"action"`
		FirstKey string         `json:"first_key"`
		Since    time.Time      `json:"since"`
		Amount   string         `json:"amount,omitzero"`
	}{a, receipt.IdempotencyKey(a.Intent.Fingerprint(), 0), rules.Earliest(&a), a.Amount()}, err)
}

type evidence struct {
	Provider string          `json:"provider"`
	Revision string          `json:"revision"`
	Records  json.RawMessage `json:"records"`
	Time     time.Time       `json:"time"`
	Error    string          `json:"error"`
	// Signs says that the caller signs its outcomes, and so records this one itself.
	Signs bool `json:"signs"`

	FlightTimeMS  *int64 `json:"flight_time_ms"`
	LookupLagMS   *int64 `json:"lookup_lag_ms"`
	KeyLifetimeMS *int64 `json:"key_lifetime_ms"`
	TookMS        *int64 `json:"took_ms"`

	records []reconcile.Record
}

// provider returns one that answers with this evidence.
func (e *evidence) provider() (p reconcile.Provider, err error) {
	if e.Provider == "" || e.Revision == "" || (e.Records == nil) == (e.Error == "") {
		return p, api.BadRequest("evidence needs provider, revision, and either records or error")
	}
	if e.Records != nil {
		d := json.NewDecoder(bytes.NewReader(e.Records))
		if d.DisallowUnknownFields(); d.Decode(&e.records) != nil || e.records == nil {
			return p, api.BadRequest("at $.records: must be a list of records, with only the members that a record has")
		}
	}
	span := func(ms *int64, usual time.Duration) time.Duration {
		if ms == nil {
			return usual
		}
		if *ms < 0 || *ms > (10*365*24*time.Hour).Milliseconds() {
			err = api.BadRequest("a provider's times must be from 0 to 10 years")
		}
		return time.Duration(*ms) * time.Millisecond
	}
	p = command.Provider(e.Provider, "") // for the timings of a provider of which nothing is known
	p.FlightTime, p.KeyLifetime = span(e.FlightTimeMS, p.FlightTime), span(e.KeyLifetimeMS, p.KeyLifetime)
	// The reconciler dates the lookup from now, though it began earlier. So it must wait that much longer.
	p.LookupLag = span(e.LookupLagMS, p.LookupLag) + span(e.TookMS, 0)
	p.Find = func(_ context.Context, queries []reconcile.Query) ([]reconcile.Evidence, error) {
		switch {
		case e.Error != "":
			return nil, errors.New(e.Error)
		case queries[0].Action.Revision != folded(e.Revision):
			return nil, errors.New("the action changed during the lookup")
		}
		return []reconcile.Evidence{{Records: e.records, Time: e.Time}}, nil
	}
	return p, err
}

func (c *call) weighEvidence() error {
	var sent evidence
	if err := c.read(&sent); err != nil {
		return err
	}
	p, err := sent.provider()
	if err != nil {
		return err
	}
	a, err := c.action(c.request.PathValue("ref"))
	if err = cmp.Or(err, c.leaveToGateway(&a.Intent)); err != nil {
		return err
	}
	var out struct {
		reconcile.Result
		Due receipt.Status `json:"due,omitzero"`
	}
	result := &out.Result
	refs, report := []string{a.Ref}, func(r reconcile.Result) { *result = r }
	if c.Role == token.Operator {
		err = reconcile.New(p).Reconcile(c.ctx, c.server.Log, refs, report)
	} else if err = reconcile.New(p).DryRun(c.ctx, c.server.Log, refs, report); err == nil {
		if o := c.outcomeOf(result, sent.records); sent.Signs {
			out.Due = o.Status
		} else if o.Status != "" {
			err = c.settleByEvidence(result, o)
		}
	}
	if err == nil {
		c.checkRetry(result, p)
	}
	result.Action, err = c.view(result.Action, err)
	return c.ok(&out, err)
}

// outcomeOf turns an agent's lookup into an outcome of its own attempt, which the agent could have
// reported anyway. It must not become a finding: that counts as the provider's word, and would
// raise the agent's score. The status is empty if there is nothing to record.
func (c *call) outcomeOf(result *reconcile.Result, records []reconcile.Record) chain.Outcome {
	a, o := &result.Action, chain.Outcome{Actor: c.Actor(""), Reason: "the agent looked it up at " + result.Provider}
	switch {
	case a.Claim == "" || a.State == receipt.Succeeded || a.State == receipt.Disputed:
	case result.Verdict == receipt.Matched:
		o.Status, o.ProviderID = receipt.Succeeded, result.ProviderID
		for _, r := range records {
			if r.ID == result.ProviderID {
				o.Confirmed = r.Confirmed
			}
		}
	case result.Verdict == receipt.Missing && a.State == receipt.Unknown:
		o.Status, o.Code = receipt.Failed, string(receipt.Missing)
	}
	return o
}

func (c *call) settleByEvidence(result *reconcile.Result, o chain.Outcome) (err error) {
	a := &result.Action
	if *a, err = c.server.Log.Settle(c.ctx, a.Claim, o); a.State != o.Status {
		result.Next = "stop"
	}
	return err
}

// checkRetry says whether an action that was found missing earlier may be retried, now
// that this lookup has not found it missing again.
func (c *call) checkRetry(result *reconcile.Result, p reconcile.Provider) {
	if result.Action.State != receipt.Failed || result.Verdict != receipt.Unknown {
		return
	}
	// A provider that shows nothing records nothing, so this only asks whether its key still guards the retry.
	p.Find = func(context.Context, []reconcile.Query) ([]reconcile.Evidence, error) {
		return nil, errors.New(cmp.Or(result.Reason, "it is undecided"))
	}
	if result.Next = "retry"; reconcile.New(p).OnClaim(c.ctx, c.server.Log, result.Action.Ref) != nil {
		result.Next, result.Code = "stop", "missing_unconfirmed"
	}
}

func (c *call) reconcile() error {
	if c.server.Reconciler == nil {
		return api.Errorf("no_provider", "the service has no provider to ask; start it with --provider or --exec")
	}
	result, err := c.server.Reconciler.Ask(c.ctx, c.server.Log, c.request.PathValue("ref"))
	c.ref = result.Action.Ref
	return c.ok(result, err)
}

func (c *call) webhook() error {
	if c.server.Webhook == nil {
		return api.Errorf(api.NoRoute, "this service takes no events from Stripe")
	}
	c.server.Webhook.ServeHTTP(c, c.request)
	return nil
}
