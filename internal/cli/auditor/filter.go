package auditor

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // for --zone, on a system that has none

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/text"
)

func (r *run) readFilter() (err error) {
	if err := shell.NotEmpty(r.Context, "from", "to", "zone", "agent", "type", "currency"); err != nil {
		return err
	}
	if r.zone, err = time.LoadLocation(r.String("zone")); err != nil {
		return fmt.Errorf("--zone takes a name such as Europe/Berlin or America/New_York, not %.40q", r.String("zone"))
	}
	r.filter = audit.Filter{Agent: r.String("agent"), Type: r.String("type"), Currency: syntax.Currency(r.String("currency"))}
	r.filter.Period, err = statement.ParsePeriod(r.String("from"), r.String("to"), r.zone)
	return err
}

// checkFilter speaks up if the log has never heard of what the filter names, since a mistyped
// name or year shows no exceptions. With --fail-on that would read as a pass, so it is an error.
func (r *run) checkFilter(res *result) error {
	if err := cmp.Or(r.audit.Unmet(r.filter), r.checkPeriod(res)); err != nil && r.IsSet("fail-on") {
		return errors.New(text.Safe(err.Error()))
	} else if err != nil {
		_, _ = fmt.Fprintf(r.App.ErrWriter, "warning: %s\n", text.Safe(err.Error()))
	}
	return nil
}

// checkPeriod compares the period with the time that an export spans. Nothing in an export
// says when it was made, so one that is too old looks like that of a log that has been idle.
func (r *run) checkPeriod(res *result) error {
	period := r.filter.Period
	if res.Packet != nil || period.End.IsZero() {
		return nil
	}
	if res.Last.Before(period.End) {
		res.NotChecked = append(res.NotChecked, "whether the log has more receipts in the period: the export ends before it does, at "+canon.FormatTime(res.Last))
	}
	if res.Last.Before(period.From) || !res.First.Before(period.End) {
		return fmt.Errorf("the period, %s, is outside this export, which runs from %s to %s: check --from and --to, or get a newer export",
			period, canon.FormatTime(res.First), canon.FormatTime(res.Last))
	}
	return nil
}

// within puts a filter into words that can follow a count, or returns "" if it chooses everything.
func within(f audit.Filter) string {
	if f == (audit.Filter{}) {
		return ""
	}
	return "; " + f.String()
}
