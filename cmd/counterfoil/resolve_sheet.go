package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/receipt"
)

// A worksheet is one run of resolve --csv.
type worksheet struct {
	*cli.Context
	decisions []statement.Decision
	totals    map[string]int // by status, or by why a row was not recorded
}

func resolveSheet(c *cli.Context) error {
	for _, name := range []string{"status", "result", "provider-id", "amount", "currency", "fee", "revision"} {
		if c.IsSet(name) {
			return shell.Usage(c, "--%s is for one action, and does not go with --csv", name)
		}
	}
	s := &worksheet{Context: c, totals: map[string]int{}}
	if err := cmp.Or(operands(c), notEmpty(c, "csv", "reason")); err != nil {
		return err
	}
	if err := s.read(); err != nil {
		return fmt.Errorf("nothing was recorded: %s: %w", c.String("csv"), err)
	}
	if err := withLog(c, s.resolve); err != nil {
		return err
	}
	_, err := fmt.Fprintf(c.App.Writer, "%d succeeded, %d failed, %d already so, %d left empty, %d refused\n",
		s.totals["succeeded"], s.totals["failed"], s.totals["already"], s.totals["empty"], s.totals["refused"])
	if c.Bool("dry-run") {
		tell(c, "this was a dry run: nothing was recorded")
	}
	if err == nil && s.totals["refused"] > 0 {
		return shell.Exit(1, nil)
	}
	return err
}

// read refuses the whole file for a slip in any row.
func (s *worksheet) read() error {
	file, err := shell.Open(s.String("csv"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if s.decisions, s.totals["empty"], err = statement.ReadWorksheet(file); err != nil {
		return err
	}
	for _, d := range s.decisions {
		if d.Reason == "" && !s.IsSet("reason") {
			return fmt.Errorf("line %d: the reason is empty; fill it in, or give --reason for all such rows", d.Line)
		}
	}
	if len(s.decisions) == 0 {
		return errors.New("no row has a status; fill that column with succeeded or failed")
	}
	return nil
}

func (s *worksheet) resolve(log *chain.Log) error {
	var open []statement.Decision
	var freed []receipt.Action
	for _, d := range s.decisions {
		a, err := log.Action(s.Context.Context, d.Ref)
		if err != nil && !errors.Is(err, chain.ErrNoAction) {
			return err
		}
		switch {
		case err != nil:
			s.refuse(&d, err)
		case a.State == d.Status && cmp.Or(d.ProviderID, a.ProviderID) == a.ProviderID:
			s.totals["already"]++
		case a.State != receipt.Unknown && a.State != receipt.Disputed:
			s.refuse(&d, fmt.Errorf("its state is now %s", joined(" as ", string(a.State), a.ProviderID)))
		case cmp.Or(d.Revision, a.Revision) != a.Revision:
			s.refuse(&d, errors.New("it has changed since it was listed"))
		case d.Revision == "" && d.Status == receipt.Failed && (a.Attempt > 1 || a.State == receipt.Disputed):
			// A sheet that is run again would otherwise free a retry, or a late success, that nobody has checked.
			s.refuse(&d, errors.New("it has been retried or disputed, so the row needs the revision that 'list --csv' gave it"))
		default:
			d.Revision = a.Revision
			if open = append(open, d); d.Status == receipt.Failed {
				freed = append(freed, a)
			}
		}
	}
	err := warnBeforeFreeing(s.Context, log, freed...)
	for i := 0; i < len(open) && err == nil; i++ {
		err = s.record(log, &open[i])
	}
	return err
}

func (s *worksheet) record(log *chain.Log, d *statement.Decision) (err error) {
	a := receipt.Action{Ref: d.Ref, Revision: d.Revision, State: d.Status}
	if !s.Bool("dry-run") {
		a, err = log.Resolve(s.Context.Context, a, chain.Outcome{Status: d.Status, ProviderID: d.ProviderID,
			Reason: cmp.Or(d.Reason, s.String("reason")), Code: s.String("code"), Actor: person(s.Context)})
	}
	switch _, refused := errors.AsType[*receipt.Error](err); {
	case refused:
		s.refuse(d, err)
	case err != nil:
		return fmt.Errorf("line %d: %w; run this again to go on from there", d.Line, err)
	case a.State != d.Status:
		s.refuse(d, fmt.Errorf("it is now %s: %s", a.State, cause(a.Code)))
	default:
		s.totals[string(d.Status)]++
	}
	return nil
}

func (s *worksheet) refuse(d *statement.Decision, why error) {
	s.totals["refused"]++
	tell(s.Context, "line %d is refused: %v; see 'counterfoil show %s'", d.Line, why, d.Ref)
}
