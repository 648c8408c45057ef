// Package conformance answers the questions of the conformance kit: with our own
// code, or by running another program. docs/spec/conformance.md has the protocol.
package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// A Question has either an intent to name or a file to verify.
type Question struct {
	Intent      *Claim              `json:"intent,omitzero"`
	File        string              `json:"file,omitzero"`
	Keys        []string            `json:"keys,omitzero"`
	Checkpoints []string            `json:"checkpoints,omitzero"`
	AgentKeys   map[string][]string `json:"agent_keys,omitzero"`
}

// A Claim is an intent as a caller gives it.
type Claim struct {
	receipt.Intent
	Args      string `json:"args,omitzero"`
	Time      string `json:"time"`
	Timestamp string `json:"timestamp,omitzero"`
}

// An Answer is what an implementation makes of a question.
type Answer struct {
	Verdict  verify.Verdict           `json:"verdict,omitzero"`
	Code     string                   `json:"code,omitzero"`
	Line     int64                    `json:"line,omitzero"`
	Receipts int64                    `json:"receipts,omitzero"`
	Actions  map[receipt.Status]int64 `json:"actions,omitzero"`

	Args        string   `json:"args_canonical,omitzero"`
	Intent      string   `json:"intent_canonical,omitzero"`
	Fingerprint string   `json:"fingerprint,omitzero"`
	Preimage    string   `json:"preimage_canonical,omitzero"`
	Ref         string   `json:"action_ref,omitzero"`
	Keys        []string `json:"idempotency_keys,omitzero"`

	Cause string `json:"cause,omitzero"` // for people; no case compares it
}

// Own answers a question with Counterfoil's own code.
func Own(ctx context.Context, question []byte) ([]byte, error) {
	var q Question
	if err := json.Unmarshal(question, &q); err != nil {
		return nil, err
	}
	if q.Intent == nil {
		return q.verify(ctx)
	}
	answer, err := q.Intent.name()
	if err != nil {
		answer = Answer{Code: cmp.Or(wire.Code(err), "bad_receipt"), Cause: err.Error()}
	}
	return json.Marshal(answer)
}

func (c *Claim) name() (a Answer, err error) {
	in := c.Intent
	if c.Args != "" {
		args, err := canon.Transform([]byte(c.Args))
		if err != nil {
			return a, err
		}
		a.Args, in.ArgsDigest = string(args), canon.Sum(args)
	}
	if in.Payment != nil {
		in.Payment.Currency = syntax.Currency(in.Payment.Currency)
	}
	at, _ := canon.ParseTime(c.Time)
	preimage := in.Preimage(at)
	if c.Timestamp != "" {
		preimage = &receipt.Preimage{Type: in.Type, Agent: in.Agent, Scope: in.Scope, Timestamp: c.Timestamp}
	}
	// Wrap the intent in a refusal, the smallest receipt that holds one, to check its types.
	holder := receipt.Receipt{V: 1, Kind: receipt.KindRefusal, Time: at, Intent: &in, Answer: "DENIED", Code: "none", Count: 1}
	if err := holder.Check(); err != nil {
		return a, err
	}
	a.Intent, a.Fingerprint, a.Preimage = string(canon.Append(nil, &in)), in.Fingerprint(), string(canon.Append(nil, preimage))
	for declines := range 3 {
		a.Keys = append(a.Keys, receipt.IdempotencyKey(a.Fingerprint, declines))
	}
	a.Ref, err = preimage.Ref()
	return a, err
}

func (q *Question) verify(ctx context.Context) ([]byte, error) {
	var opts verify.Options
	for _, line := range q.Keys {
		loaded, err := keys.LoadPublic(line)
		if err != nil {
			return nil, err
		}
		opts.Keys = append(opts.Keys, loaded...)
	}
	opts.AgentKeys = map[string][]keys.Public{}
	for agent, list := range q.AgentKeys {
		for _, key := range list {
			opts.AgentKeys[agent] = append(opts.AgentKeys[agent], keys.Public{Key: rules.PublicKey(key)})
		}
	}
	for _, note := range q.Checkpoints {
		opts.Checkpoints = append(opts.Checkpoints, []byte(note))
	}
	file, err := os.Open(q.File)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	report, _ := verify.Read(ctx, file, opts) // the report holds the error
	a := Answer{Verdict: report.Verdict, Receipts: report.Receipts, Actions: report.Actions}
	if e := report.Error; e != nil {
		a.Code, a.Line, a.Cause = e.Code, e.Line, e.Cause
	}
	return json.Marshal(a)
}
