// Package command is the provider behind --exec. It looks an action up by running
// the user's own command, for a provider that is not built in.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/system/script"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// The timings assumed of a provider of which nothing is known; see [reconcile.Provider].
const (
	DefaultKeyLifetime = 24 * time.Hour
	DefaultFlightTime  = 15 * time.Minute
	defaultLookupLag   = time.Minute
)

// timeLimit is how long the command has for one action.
const timeLimit = 30 * time.Second

// Provider asks by running a shell command, for four actions at a time.
func Provider(name, command string, env ...string) reconcile.Provider {
	p := reconcile.Provider{Name: name, Batch: 4, KeyLifetime: DefaultKeyLifetime, FlightTime: DefaultFlightTime, LookupLag: defaultLookupLag}
	p.Find = func(ctx context.Context, queries []reconcile.Query) ([]reconcile.Evidence, error) {
		evidence := make([]reconcile.Evidence, len(queries))
		var group sync.WaitGroup
		for i := range queries {
			group.Go(func() {
				printed, err := runLookup(ctx, command, env, &queries[i])
				if err == nil {
					evidence[i], err = parseEvidence(printed)
				}
				evidence[i].Err = err
			})
		}
		group.Wait()
		return evidence, nil
	}
	return p
}

func runLookup(ctx context.Context, command string, env []string, q *reconcile.Query) ([]byte, error) {
	input, err := json.Marshal(struct {
		receipt.Action
		FirstKey string    `json:"first_key"`
		Since    time.Time `json:"since"`
		Amount   string    `json:"amount,omitzero"`
	}{q.Action, q.FirstKey, q.Since, q.Action.Amount()})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	stdout, stderr, err := script.Run(ctx, command, append(input, '\n'), syntax.MaxBody+1,
		append(slices.Clip(env), "COUNTERFOIL_ACTION_REF="+q.Action.Ref, "COUNTERFOIL_FIRST_KEY="+q.FirstKey)...)
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the command did not finish within %v", timeLimit)
	case err != nil:
		return nil, errors.New(text.Joined(": ", "the command failed", err.Error(), text.Shorten(strings.TrimSpace(string(stderr)), 200)))
	case len(stdout) > syntax.MaxBody:
		return nil, errors.New("the command printed more than 16 MiB")
	}
	return stdout, nil
}

// parseEvidence reads what the command printed. It refuses unknown member names,
// so that a misspelt "records" cannot be taken to mean that there was no payment.
func parseEvidence(printed []byte) (e reconcile.Evidence, err error) {
	const want = `the command must print {"time":...,"records":[...]}`
	var reply struct {
		Time    string           `json:"time"`
		Records []map[string]any `json:"records"`
	}
	if printed, err = text.Decode(printed); err == nil {
		printed, err = canon.Transform(printed)
	}
	if err == nil {
		err = decodeStrictly(printed, &reply)
	}
	if err != nil {
		return e, fmt.Errorf("%s: %w", want, err)
	} else if reply.Records == nil {
		return e, errors.New(want + ", with an empty list if the provider holds nothing")
	}
	if reply.Time != "" {
		if e.Time, err = parseProviderTime(reply.Time); err != nil {
			return e, err
		}
	}
	e.Records = make([]reconcile.Record, len(reply.Records))
	for i, members := range reply.Records {
		if err := parseRecord(members, &e.Records[i]); err != nil {
			return e, fmt.Errorf("record %d: %w", i+1, err)
		}
	}
	return e, nil
}

// parseRecord accepts numbers for ids and amounts, because most APIs return them so.
func parseRecord(members map[string]any, r *reconcile.Record) (err error) {
	for name, value := range members {
		if n, ok := value.(json.Number); ok {
			members[name] = n.String()
		}
	}
	if at, ok := members["time"].(string); ok {
		if members["time"], err = parseProviderTime(at); err != nil {
			return err
		}
	}
	data, err := json.Marshal(members)
	if err == nil {
		err = decodeStrictly(data, r)
	}
	r.State = receipt.Status(strings.ToLower(strings.TrimSpace(string(r.State))))
	return err
}

// parseProviderTime also reads an HTTP Date header.
func parseProviderTime(s string) (time.Time, error) {
	if t, err := time.Parse("Mon, 02 Jan 2006 15:04:05 GMT", strings.TrimSpace(s)); err == nil {
		return t, nil
	}
	return text.ParseTime(s)
}

func decodeStrictly(data []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	d.UseNumber()
	return d.Decode(v)
}
