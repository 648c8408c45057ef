package auditor

import (
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// steps are what verify does beside checking the receipts. Before the input is read, each
// reads its flags and says what it will observe.
var steps = []func(*run) error{
	startPage,  // first, so that it closes last and shows any other's failure
	startState, // before those that ask what a resumed state holds
	startTrial, startExceptions, startAgentKeys, startAnchors, checkBooks, startCSV, startAgainst,
	startTables, startSample, startStory, listCosignatures, requireCosigners, startHistory, startStrict,
}

func verifyFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		&cli.StringSliceFlag{Name: "key", KeepSpace: true,
			Usage: "the log's public `KEY`, as a file or as text: a C2SP line, PEM, OpenSSH, JWK or hex"},
		&cli.StringSliceFlag{Name: "checkpoint", KeepSpace: true,
			Usage: "a `FILE` with an earlier checkpoint or export, which this one must extend"},
		&cli.BoolFlag{Name: "json", Usage: "print the report as JSON"},
	}, shell.Group("Filters (of what is shown and written; the whole log is always verified):",
		&cli.StringFlag{Name: "from", Usage: "the period's first month, day or `TIME`, in UTC or --zone unless it says"},
		&cli.StringFlag{Name: "to", Usage: "its last month or day, included; or the `TIME` at which it stops"},
		&cli.StringFlag{Name: "zone", Usage: "the time zone of the period and the statement: a `NAME` such as Europe/Berlin"},
		&cli.StringFlag{Name: "agent", Usage: "show only what concerns this `AGENT`"},
		&cli.StringFlag{Name: "type", Usage: "show only actions of this `TYPE`"},
		&cli.StringFlag{Name: "currency", Usage: "show only payments in this `CURRENCY`"},
	), shell.Group("Checks:",
		&cli.BoolFlag{Name: "strict", Usage: "fail if an action is pending, unknown or disputed"},
		&cli.StringSliceFlag{Name: "fail-on", Usage: "fail on an exception with this `CODE`, or \"any\"; commas join codes: " +
			"limit_loosened, no_mandate, differs, bad_refund, by_hand, odd_date, looks_alike"},
		&cli.StringSliceFlag{Name: "agent-key", KeepSpace: true,
			Usage: "`AGENT=KEY`: each authorization and outcome of that agent must be signed by a public key so given; get it from the agent itself"},
		&cli.StringSliceFlag{Name: "cosigner", KeepSpace: true,
			Usage: "each success must be cosigned by a public `KEY` so given, and each of those must have cosigned one"},
	), shell.Group("Anchors (the log must hold some from each; others are listed as not checked):",
		&cli.StringSliceFlag{Name: "witness", KeepSpace: true, Usage: "a witness's `KEY`, or a file"},
		&cli.IntFlag{Name: "quorum", DefaultText: "all", Usage: "`N` of those witnesses are enough"},
		&cli.StringSliceFlag{Name: "tsa-root", KeepSpace: true, Usage: "a `FILE` with a time-stamp authority's root"},
	), shell.Group("Output:",
		&cli.StringFlag{Name: "html", Usage: "write a self-contained report to `FILE`, to read or print"},
		&cli.StringFlag{Name: "csv", Usage: "write the period's payments to `FILE`, if the log is valid"},
		&cli.StringFlag{Name: "tables",
			Usage: "write CSV files of actions, receipts, approvals, mandates and exceptions into `DIR`, if the log is valid"},
		&cli.StringFlag{Name: "show", Usage: "tell the story of the action with this `NAME`: its action_ref, id or provider id"},
	), shell.Group("Statements (what is unmatched or differs is listed, and exits with 1):",
		&cli.StringSliceFlag{Name: "against", KeepSpace: true, Usage: "compare the period's payments with the statement in `FILE`: " +
			"that of Stripe, PayPal, Wise, Adyen or Square, CAMT.053, OFX, or any CSV or .xlsx"},
		&cli.StringFlag{Name: "tie-out", Usage: "write the result for each row and each payment to `FILE`, as CSV"},
		&cli.StringSliceFlag{Name: "column", KeepSpace: true,
			Usage: "a statement's column, as `ROLE=HEADER`: id, amount, minor, credit, direction, currency, date, payee, fee, status, type or action_ref"},
		&cli.StringFlag{Name: "decimal", Usage: "the statement's decimal `MARK`: point or comma"},
		&cli.StringFlag{Name: "direction", Usage: "the `WAY` that the log's payments go at a bank: out, unless you say in"},
		&cli.StringSliceFlag{Name: "paid", Usage: "a further `STATUS` in a statement that means paid"},
		&cli.IntFlag{Name: "lag", DefaultText: strconv.Itoa(statement.DefaultLag), Usage: "how many `DAYS` after a payment its row may be dated"},
		&cli.StringSliceFlag{Name: "provider", KeepSpace: true, Usage: "the `NAME` of a statement's provider, if the log has several"},
	), shell.Group("Samples (the same seed draws the same one):",
		&cli.IntFlag{Name: "sample", DefaultText: "none", Usage: "draw `N` actions"},
		&cli.StringFlag{Name: "seed", Usage: "any `TEXT` that you choose after you have the export"},
		&cli.BoolFlag{Name: "weighted", Usage: "draw payments, with odds in proportion to their amounts"},
		&cli.StringFlag{Name: "packets", Usage: "write the packet of each action drawn into `DIR`"},
	), shell.Group("Resuming (to the verdict that the whole log would get):",
		&cli.StringFlag{Name: "save", Usage: "keep what the verifier knows in `FILE`"},
		&cli.StringFlag{Name: "resume", Usage: "go on from the state in `FILE`, with what 'export --since' wrote"},
	))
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

// onReceipt adds an observer of each receipt that passes, which it must not keep. With --resume
// it sees only the new receipts, so what it gathers must go through [audit.Audit.Remember].
func (r *run) onReceipt(fn func(rc *receipt.Receipt, hash string)) {
	r.audit.Watch(func(e *wire.Entry, _ *receipt.Action) { fn(&e.Receipt, e.ID) })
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
