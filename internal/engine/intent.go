package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	defaultLease = 5 * time.Minute
	maxLease     = 366 * 24 * time.Hour
	maxWindow    = 100 * maxLease
)

// A Request is an intent that has been checked and digested.
type Request struct {
	given       *api.Intent
	draft       receipt.Receipt
	fingerprint string
	lease       time.Duration
	bodies      []store.Body
	args        json.RawMessage // as they were given, for another process
	// spellings are the other intents that name the same action.
	spellings []spelling
	// reversesID is the provider id by which the intent names what it reverses. Until
	// the writer has looked it up, the draft holds the id's digest in its place.
	reversesID string
	// window is the repeat window, plus the time that this call has waited: a success
	// that came while it waited is its own, however short the window.
	window  time.Duration
	began   time.Time
	quiet   bool // the claim will be made again, so a refusal needs no receipt
	recheck bool // Options.Reconcile has yet to be called for this action
}

// Prepare does the slow part of a claim, in the caller's goroutine.
func (l *Log) Prepare(in api.Intent) (*Request, error) {
	in.Actor = cmp.Or(in.Actor, l.opts.Actor)
	req, err := newRequest(&in)
	if err == nil && req.window > 0 {
		req.began = l.Now()
	}
	return req, err
}

// Actor returns who makes the claim.
func (req *Request) Actor() string { return req.draft.Actor }

// Lease returns the time that the claim asks for.
func (req *Request) Lease() time.Duration { return req.lease }

func newRequest(in *api.Intent) (*Request, error) {
	signed := &receipt.Intent{Agent: in.Agent, Type: in.Type, Scope: in.Scope, ID: in.ID, ArgsDigest: in.ArgsDigest, Reverses: in.Reverses}
	req := &Request{given: in, lease: cmp.Or(in.Lease, defaultLease).Truncate(time.Millisecond), draft: receipt.Receipt{
		Kind: receipt.KindAuthorization, Actor: in.Actor, Intent: signed, Context: in.Context, Tagged: in.Tagged, Admission: in.Admission,
	}}
	if ref, err := hexID("", in.Reverses); err == nil {
		signed.Reverses = ref
	} else if in.Reverses != "" {
		req.reversesID, signed.Reverses = in.Reverses, canon.Sum([]byte(in.Reverses))
	}
	if in.Payment != nil {
		signed.Payment = new(*in.Payment)
		signed.Payment.Currency = syntax.Currency(in.Payment.Currency)
	}
	if in.Mandate != "" {
		req.draft.Grant = &receipt.Grant{Mandate: in.Mandate}
	}
	var c syntax.Checker
	c.Text("mandate", in.Mandate)
	if len(in.Admission) > syntax.MaxReceipt {
		c.Failf("the admission is past the limit of 128 KiB for a receipt")
	}
	c.Text("reason", in.Reason)
	c.Text("secret", in.Secret)
	c.Text("reverses", in.Reverses)
	if req.window = in.RepeatAfter; req.window != 0 && (req.window < time.Millisecond || req.window > maxWindow || in.Timestamp != "") {
		c.Failf("a repeat window must be from 1ms to 100 years, and cannot go with a timestamp")
	}
	if req.lease <= 0 || req.lease > maxLease {
		c.Failf("the lease must be from 1ms to 366 days, not %v", in.Lease)
	}
	// A refusal holds all of a claim that the caller chose.
	refusal := req.refusal(rules.Ruling{Answer: rules.Denied, Code: "invalid"})
	if err := cmp.Or(invalid(c.Err), refusal.Check(), req.setTimestamp(in.Timestamp)); err != nil {
		return nil, err
	}
	var args []byte
	if in.Args != nil {
		if err := req.setArgs(in.Args); err != nil {
			return nil, invalid(fmt.Errorf("args: %w", err))
		}
		args = req.bodies[0].Data
	}
	req.spellings = otherSpellings(signed, args)
	if in.Secret != "" {
		req.draft.SecretDigest = canon.Sum([]byte(in.Secret))
	}
	req.draft.ReasonDigest = keep(&req.bodies, []byte(in.Reason))
	req.fingerprint = signed.Fingerprint()
	return req, nil
}

// resolve returns the request with the intent that it names in the log as it stands.
func (req *Request) resolve(v *view) (_ *Request, err error) {
	in := new(*req.draft.Intent)
	if req.reversesID != "" {
		in.Reverses = req.reversesID
		if in.Reverses, err = v.reversed(*in); err != nil {
			return nil, err
		}
	}
	resolved := new(*req)
	if resolved.draft.Intent = in; req.window > 0 {
		if resolved, err = resolved.asLogged(v.state); err != nil {
			return nil, err
		}
		first := resolved.draft.Intent
		if in, err = v.current(first, req.window); err != nil {
			return nil, err
		} else if in != first {
			resolved.spellings = nil // they name the first of the series
		}
	}
	resolved.draft.Intent, resolved.fingerprint = in, in.Fingerprint()
	return resolved, nil
}

func (req *Request) setTimestamp(timestamp string) error {
	if timestamp == "" {
		return nil
	}
	in := req.draft.Intent
	req.draft.Preimage = &receipt.Preimage{Type: in.Type, Agent: in.Agent, Scope: in.Scope, Timestamp: timestamp}
	_, err := req.draft.Preimage.Ref()
	return err
}

func (req *Request) setArgs(args any) error {
	data, err := canon.JSON(args)
	if err == nil && len(data) > syntax.MaxBody {
		err = fmt.Errorf("%d bytes is past the limit of 16 MiB", len(data))
	}
	if err == nil {
		req.args = data
		data, err = canon.TransformLossless(data)
	}
	if err != nil {
		return err
	}
	in, digest := req.draft.Intent, keep(&req.bodies, data)
	if in.ArgsDigest != "" && in.ArgsDigest != digest {
		return errors.New("they do not match the digest given with them")
	}
	in.ArgsDigest = digest
	return nil
}

// refusal drafts the receipt for any answer but Proceed: a refusal, or for Skip a replay.
func (req *Request) refusal(ruling rules.Ruling) receipt.Receipt {
	r := receipt.Receipt{V: 1, Kind: receipt.KindReplay, Time: time.Unix(0, 0), Actor: req.draft.Actor, Context: req.draft.Context, Count: 1}
	if ruling.Action != nil {
		r.Ref = ruling.Action.Ref
	}
	if ruling.Answer != rules.Skip {
		r.Kind, r.Intent = receipt.KindRefusal, req.draft.Intent
		r.Answer, r.Code, r.BlockedBy, r.Limit = ruling.Answer, ruling.Code, ruling.BlockedBy, clone(ruling.Limit)
	}
	return r
}

// keep adds a body to the list and returns its digest. An empty body is no body.
func keep(bodies *[]store.Body, data []byte) string {
	if len(data) == 0 {
		return ""
	}
	body := store.Body{Digest: canon.Sum(data), Data: data}
	*bodies = append(*bodies, body)
	return body.Digest
}

// invalid gives bad input the code that tells it from a fault of the log.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &receipt.Error{Code: "bad_receipt", Cause: err.Error()}
}
