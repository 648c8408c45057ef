// Package verify checks an export of a Counterfoil log, or a packet for one of its
// actions, offline and in one pass.
//
// It trusts only the keys and checkpoints that the caller brings. It checks each
// signature and link, recomputes each digest, and replays the rules that the
// writer applied, so a log that broke a rule fails even if every signature is good.
//
// It opens no connection. For a long log it keeps older actions in a file in
// [os.TempDir], which it removes; if it cannot make one, they stay in memory.
package verify

import (
	"cmp"
	"context"
	"io"

	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// Options hold what the auditor brings.
type Options struct {
	// Keys must include the log's first key, and each must have signed.
	// With none, the best verdict is Consistent.
	Keys []keys.Public
	// Checkpoints were taken from the log earlier, and each must match a prefix of
	// the export. One is a signed note, or an export or its last line.
	Checkpoints [][]byte
	// AgentKeys, by agent_id, are keys that the auditor has from the agents themselves.
	// Each authorization and outcome of such an agent must be signed by one of its keys.
	AgentKeys map[string][]keys.Public
	// Progress, if set, is called now and then with the number of receipts that
	// have passed. Calls come from another goroutine, one at a time.
	Progress func(receipts int64)
	// Receipt, if set, is called in the same way with each receipt that has passed,
	// in order, and its hash in hex. It must not change the receipt. What it sees is
	// evidence only if the whole input passes.
	Receipt func(r *receipt.Receipt, hash string)
	// Action, if set, is called with each action as it stands after the last
	// receipt, in order of Seq. That is once the input is valid or consistent.
	Action func(*receipt.Action)
	// State, if set, holds the receipts that have been checked already, and the input
	// need have only those that follow. Read adds them to it. Receipt sees only those.
	State *State
}

// Read checks the export or packet in r, which may be compressed with gzip, in UTF-8 or
// UTF-16, and spaced in any way.
//
// The error is nil only if the input is valid under the caller's key. Otherwise
// it is the report's Error: the first fault in the file. The report is never nil.
// Read notices the end of ctx between reads from r, and is done with r when it returns.
func Read(ctx context.Context, r io.Reader, opts Options) (*Report, error) {
	known := (*memory.Memory)(opts.State)
	if known == nil {
		known = new(memory.Memory)
		defer known.Close()
	}
	p := &replay{opts: opts, memory: known, state: known.Rules(), past: known.Past(), signed: map[string]bool{}, unheld: map[string]string{}}
	p.hold(opts.Checkpoints)
	err := known.Begin()
	if err == nil {
		err = cmp.Or(p.firstFault(p.run(ctx, r)), p.disowned)
	}
	if err == nil {
		err = p.listActions(ctx)
	}
	if err == nil && p.shown == nil {
		known.Passed(p.seal)
	}
	report := p.report(err)
	if report.Error != nil {
		return report, report.Error
	}
	return report, nil
}
