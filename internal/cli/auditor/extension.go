package auditor

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// An extension adds to the verify command.
type extension struct {
	// flags returns new flags each time. One that is set is refused for a foreign
	// format, so that no check that was asked for is silently left out.
	flags func() []cli.Flag
	help  string // a paragraph of the description
	// start reads the flags and says what to observe. It runs before the input is read.
	start func(*run) error
}

// extensions start, and appear in the help, in this order.
var extensions = []extension{
	pageExtension,  // first, so that it closes last and shows any other's failure
	stateExtension, // before those that ask what a resumed state holds
	trialExtension,
	exceptionExtension,
	agentExtension,
	anchorExtension,
	booksExtension,
	tablesExtension,
	sampleExtension,
	storyExtension,
	cosignerExtension,
	foreignExtension,
	historyExtension,
	strictExtension,
}

// A run is one check of an export or a packet.
type run struct {
	*cli.Context
	opts   verify.Options
	audit  *audit.Audit
	filter audit.Filter
	zone   *time.Location // of the filter's period, and of a statement's dates

	outputs map[string]string // by absolute path, the flag that writes it
	ends    []func(*result) error
	closes  []func(*result) error
}

// onReceipt adds an observer, as [verify.Options.Receipt] describes. With --resume it sees
// only the new receipts, so what it gathers must go through [audit.Audit.Remember].
func (r *run) onReceipt(fn func(rc *receipt.Receipt, hash string)) {
	before := r.opts.Receipt
	r.opts.Receipt = func(rc *receipt.Receipt, hash string) {
		if before != nil {
			before(rc, hash)
		}
		fn(rc, hash)
	}
}

// onAction adds an observer, as [verify.Options.Action] describes.
func (r *run) onAction(fn func(*receipt.Action)) {
	before := r.opts.Action
	r.opts.Action = func(a *receipt.Action) {
		if before != nil {
			before(a)
		}
		fn(a)
	}
}

// onEnd adds a step that may change the result. It runs only if the input itself
// is valid or consistent. Its error means "could not check".
func (r *run) onEnd(fn func(*result) error) { r.ends = append(r.ends, fn) }

// onClose adds a step that always runs, when the verdict is final, and before those added earlier.
// The result that it gets is never nil. Its error means "could not check".
func (r *run) onClose(fn func(*result) error) { r.closes = append(r.closes, fn) }
