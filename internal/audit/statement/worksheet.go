package statement

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/cell"
	"github.com/counterfoil/counterfoil/internal/audit/statement/sheet"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// A worksheet lists actions for a person, who fills in the last three columns.
var worksheetHeader = strings.Fields("action_ref state first_claimed_utc amount currency provider payee agent_id action_type scope id " +
	"idempotency_key code revision status provider_id reason")

// WriteWorksheet writes actions as CSV, for [ReadWorksheet] to read once it is filled in.
func WriteWorksheet(w io.Writer, actions iter.Seq2[receipt.Action, error]) error {
	out := newCSVFile(w, worksheetHeader)
	for a, err := range actions {
		if err != nil {
			return err
		}
		in, p := &a.Intent, cmp.Or(a.Intent.Payment, new(receipt.Payment))
		record := []string{a.Ref, string(a.State), a.Created.UTC().Format(time.DateTime), cell.Number(money.Major(a.Amount(), p.Currency))}
		out.write(record, texts(p.Currency, p.Provider, p.Payee, in.Agent, in.Type, in.Scope, in.ID, a.IdempotencyKey, a.Code, a.Revision, "", a.ProviderID, ""))
	}
	return out.Flush()
}

// A Decision is what a person says came of an action.
type Decision struct {
	Line               int
	Ref, Revision      string
	Status             receipt.Status
	ProviderID, Reason string
}

// ReadWorksheet returns the rows that have a status, and counts those that have
// none. Columns may be moved, added or, but for action_ref and status, left out.
func ReadWorksheet(file io.Reader) (decisions []Decision, undecided int, err error) {
	lines := map[string]int{}
	use := func(s *sheet.Sheet) error {
		names := newColumns(s.Header).folded
		if !isWorksheet(s.Header) {
			return errNoWorksheet
		}
		for _, name := range []string{"action_ref", "revision", "status", "provider_id", "reason"} {
			if i := slices.Index(names, fold(name)); i >= 0 && slices.Contains(names[i+1:], names[i]) {
				return fmt.Errorf("line %d: two columns are named %s; rename one", s.Line, name)
			}
		}
		return s.Each(func(line int, cells []string) error {
			at := func(name string) string { return cellAt(cells, slices.Index(names, name)) }
			d := Decision{line, strings.ToLower(at("actionref")), strings.ToLower(at("revision")),
				receipt.Status(strings.ToLower(at("status"))), at("providerid"), at("reason")}
			if d.Status != "" {
				decisions = append(decisions, d)
				return d.check(lines)
			} else if syntax.IsHex(d.Ref, 64) {
				undecided++
			}
			return nil
		})
	}
	err = sheet.Reader{Accept: isWorksheet, Use: use}.Read(file)
	if _, missing := errors.AsType[*sheet.NoHeaderError](err); missing {
		err = errNoWorksheet
	}
	return decisions, undecided, err
}

var errNoWorksheet = errors.New("no header names both action_ref and status; start from 'counterfoil list --csv'")

func isWorksheet(header []string) bool {
	names := newColumns(header).folded
	return slices.Contains(names, "actionref") && slices.Contains(names, "status")
}

// check takes the lines on which each action and provider id has been met.
func (d *Decision) check(lines map[string]int) error {
	switch {
	case !syntax.IsHex(d.Ref, 64):
		return fmt.Errorf("an action_ref is 64 hex digits, and %.80q is not", d.Ref)
	case d.Status != receipt.Succeeded && d.Status != receipt.Failed:
		return fmt.Errorf("the status must be succeeded, failed or empty, not %.40q", d.Status)
	case lines[d.Ref] > 0:
		return fmt.Errorf("the same action is on line %d", lines[d.Ref])
	case strings.HasPrefix(d.ProviderID, "#") && strings.ToUpper(d.ProviderID) == d.ProviderID && !strings.ContainsAny(d.ProviderID, "123456789"):
		return fmt.Errorf("the provider_id %.40q is a formula's error", d.ProviderID)
	}
	if lines[d.Ref] = d.Line; d.Status == receipt.Succeeded && d.ProviderID != "" {
		if earlier := lines["id "+d.ProviderID]; earlier > 0 {
			return fmt.Errorf("the provider_id %.80q is also on line %d; if one payment really covers both, resolve each alone", d.ProviderID, earlier)
		}
		lines["id "+d.ProviderID] = d.Line
	}
	return intactID(d.ProviderID)
}
