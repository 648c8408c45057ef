package auditor

import (
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // for --zone, on a system that has none

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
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
// name shows no exceptions. With --fail-on that would read as a pass, so it is an error.
func (r *run) checkFilter() error {
	if err := r.audit.Unmet(r.filter); err != nil && r.IsSet("fail-on") {
		return errors.New(text.Safe(err.Error()))
	} else if err != nil {
		_, _ = fmt.Fprintf(r.App.ErrWriter, "warning: %s\n", text.Safe(err.Error()))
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
