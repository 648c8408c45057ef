package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func reconcileCommand() *cli.Command {
	return &cli.Command{
		Name:      "reconcile",
		Usage:     "end unknown actions from the provider's own records",
		UsageText: "counterfoil reconcile [REF...] [--task ID] [--since TIME] [FLAGS]",
		Description: `Reads the provider's records, and signs what they show into the log:

  matched     it holds the payment as meant; a retry gets its id
  missing     it holds none, and none can still arrive; a retry may proceed
  mismatched  it holds something else; the action is disputed, for a person
  unknown     it cannot be told yet; nothing changes

With no REF it looks at every pending, unknown and disputed action, and at
those lately found missing. --task and --since take in ended payments too.
NEXT says what a run should do at that step: replay, retry, wait or stop.

A provider is a built-in rail or a rail file, with its key in STRIPE_API_KEY
or COUNTERFOIL_RAIL_SECRET. For any other, CMD gets the action as JSON and
prints {"time":...,"records":[...]}. A TIME for a provider is like 15m, or
stripe=15m,bank=72h. See docs/operators/reconcile.md.

Exits 0 if nothing is left unknown or disputed, 1 if something is, and 2 if
it could not look.

Examples:
  counterfoil reconcile --provider stripe
  counterfoil reconcile --provider bank --exec ./lookup.sh --task run-42`,
		Flags: append(providerFlags(),
			&cli.StringFlag{Name: "task", Usage: "every step of the task with this `ID`"},
			&cli.StringFlag{Name: "since", Usage: "every payment first claimed at or after `TIME`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "look, but record nothing"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"}),
		Action: reconcileAction,
	}
}

var errNoProvider = errors.New("there is no provider to ask; give --provider, or --exec with a command of your own")

// A tally is what reconcile prints.
type tally struct {
	Results []reconcile.Result     `json:"results"`
	Totals  map[receipt.Status]int `json:"totals"`
	// Unresolved counts the results that keep the exit code from being 0.
	Unresolved int  `json:"unresolved"`
	DryRun     bool `json:"dry_run"`

	left map[string]int // counts the unresolved results by remedyFor
}

func reconcileAction(c *cli.Context) error {
	since, err := timeFlag(c, "since")
	if err = cmp.Or(notEmpty(c, "task", "since"), err); err != nil {
		return err
	}
	if c.NArg() > 0 && (c.IsSet("task") || c.IsSet("since")) {
		return shell.Usage(c, "give REFs, or --task and --since, but not both")
	}
	r, err := reconcilerOf(c)
	if r == nil {
		return cmp.Or(err, providersOf(c).own.explain(errNoProvider))
	}
	t := &tally{Results: []reconcile.Result{}, DryRun: c.Bool("dry-run"), left: map[string]int{},
		Totals: map[receipt.Status]int{receipt.Matched: 0, receipt.Missing: 0, receipt.Mismatched: 0, receipt.Unknown: 0}}
	err = withLog(c, func(log *chain.Log) error {
		refs, err := refsToReconcile(c, log, r, since)
		if err != nil || len(refs) == 0 {
			return err
		}
		return t.collect(c, log, r, refs)
	})
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = shell.JSON(c.App.Writer, t)
	} else {
		err = t.write(c.App.Writer)
	}
	if err != nil || t.Unresolved == 0 {
		return err
	}
	for _, remedy := range slices.Sorted(maps.Keys(t.left)) {
		tell(c, "%d %s", t.left[remedy], remedy)
	}
	return shell.Exit(1, fmt.Errorf("%d unresolved; 'counterfoil resolve' ends those that need a person, one by one or from a spreadsheet", t.Unresolved))
}

// remedyFor says why a result is unresolved, and what would end that.
func remedyFor(r *reconcile.Result) string {
	switch {
	case r.Action.State == receipt.Disputed || r.Verdict != receipt.Unknown:
		return "disputed: a person must decide"
	case r.Action.State == receipt.Pending:
		return "pending: run this again later"
	}
	return cmp.Or(map[string]string{
		"too_early":                "too early to call missing: run this again after the time shown",
		"untagged":                 "not tagged, and so not found: a person must look",
		"lookup_failed":            "not looked up: mend the cause shown, and run this again",
		"no_clock":                 `not found, but the command must print "time" to prove that`,
		"no_provider":              "not looked up: --provider must give the name that they were claimed with, and for your own also --exec",
		"not_listed":               "not found, but not every place could be read: mend the cause shown, or a person must look",
		reconcile.ApprovalRequired: "waiting for approval at the provider: decide it there, and run this again",
		"other_account":            "not found, in what may be the wrong account: check the key, or a person must look",
	}[r.Code], "undecided at the provider: run this again later")
}

func refsToReconcile(c *cli.Context, log *chain.Log, r *reconcile.Reconciler, since time.Time) (refs []string, err error) {
	switch {
	case c.NArg() > 0:
		for _, ref := range c.Args().Slice() {
			refs = append(refs, folded(ref))
		}
		slices.Sort(refs)
		return slices.Compact(refs), nil
	case !c.IsSet("task") && !c.IsSet("since"):
		return r.Due(c.Context, log)
	}
	for a, err := range log.List(c.Context, chain.Query{Task: c.String("task"), Since: since}) {
		if err != nil {
			return nil, err
		}
		// For a task, take every step, payment or not: any one of them can block it.
		if c.IsSet("task") || a.Intent.Payment != nil || a.State != receipt.Succeeded && a.State != receipt.Failed {
			refs = append(refs, a.Ref)
		}
	}
	if len(refs) == 0 && c.IsSet("task") { // or a mistyped task would exit 0
		return nil, fmt.Errorf("no action of the task %.80q was found", c.String("task"))
	}
	return refs, nil
}

func (t *tally) collect(c *cli.Context, log *chain.Log, r *reconcile.Reconciler, refs []string) error {
	check := r.Reconcile
	if t.DryRun {
		check = r.DryRun
	}
	// A pending payment counts as unresolved only if the caller named it or its task.
	named, told := c.NArg() > 0 || c.IsSet("task"), time.Now()
	tell(c, "looking up %d...", len(refs))
	err := check(c.Context, log, refs, func(result reconcile.Result) {
		t.Results = append(t.Results, result)
		t.Totals[result.Verdict]++
		if result.Next == "stop" || result.Next == "wait" && named {
			t.Unresolved++
			t.left[remedyFor(&result)]++
		}
		if time.Since(told) >= 2*time.Second {
			told = time.Now()
			tell(c, "%d of %d", len(t.Results), len(refs))
		}
	})
	slices.SortFunc(t.Results, func(a, b reconcile.Result) int { return cmp.Compare(a.Action.Seq, b.Action.Seq) })
	return err
}

func (t *tally) write(w io.Writer) error {
	table := newTable(w)
	for i, r := range t.Results {
		if i == 0 {
			_, _ = fmt.Fprintln(table, "REF\tVERDICT\tNEXT\tAMOUNT\tSCOPE\tDETAIL")
		}
		var amount string
		if p := r.Action.Intent.Payment; p != nil {
			amount = money.Format(r.Action.Amount(), p.Currency)
		}
		detail := cmp.Or(r.Reason, r.ProviderID, "-")
		if r.Action.State == receipt.Disputed && r.Verdict != receipt.Mismatched {
			detail += "; only a person can end its dispute"
		} else if r.Next == "replay" && (r.Verdict == receipt.Mismatched || r.Verdict == receipt.Missing) {
			detail += "; an operator has accepted that"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.Action.Ref, r.Verdict, r.Next, cell(amount), cell(r.Action.Intent.Scope), text.Safe(detail))
	}
	_, _ = fmt.Fprintf(table, "%d matched, %d missing, %d mismatched, %d unknown\n",
		t.Totals[receipt.Matched], t.Totals[receipt.Missing], t.Totals[receipt.Mismatched], t.Totals[receipt.Unknown])
	if t.DryRun {
		_, _ = fmt.Fprintln(table, "This was a dry run: nothing was recorded.")
	}
	return table.Flush()
}
