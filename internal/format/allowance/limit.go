package allowance

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// restrict narrows m to what limit allows as well. Its error says why nothing is
// left. It leaves the scope alone: a closed mandate names a checkout, and its parent
// the open checkout that this was made from.
func restrict(m, limit *receipt.Mandate) error {
	if m.Currency = cmp.Or(m.Currency, limit.Currency); limit.Currency != "" && m.Currency != limit.Currency {
		return fmt.Errorf("the limits are in both %s and %s; a mandate has one currency", m.Currency, limit.Currency)
	}
	for _, l := range []struct {
		name  string
		list  *[]string
		limit []string
	}{{"payee", &m.Payees, limit.Payees}, {"payment instrument", &m.Payers, limit.Payers}, {"pisp", &m.Providers, limit.Providers}} {
		both, ok := common(*l.list, l.limit)
		if !ok {
			return fmt.Errorf("the %s %.80q is not among those allowed", l.name, (*l.list)[0])
		}
		*l.list = both
	}
	if limit.MinAmount != "" && money.Int(limit.MinAmount).Cmp(money.Int(m.MinAmount)) > 0 {
		m.MinAmount = limit.MinAmount
	}
	m.MaxAmount, m.Budget = least(m.MaxAmount, limit.MaxAmount), least(m.Budget, limit.Budget)
	if most := least(m.MaxAmount, m.Budget); most != "" && money.Int(m.MinAmount).Cmp(money.Int(most)) > 0 {
		return fmt.Errorf("no amount is allowed: it must be at least %s and at most %s", m.MinAmount, most)
	}
	if m.Uses == 0 || 0 < limit.Uses && limit.Uses < m.Uses {
		m.Uses = limit.Uses
	}
	if m.Uses != 1 && limit.Period != "" {
		if m.Period != "" && m.Period != limit.Period {
			return fmt.Errorf("it recurs by both the %s and the %s; a mandate has one period", m.Period, limit.Period)
		}
		m.Period, m.PeriodUses = limit.Period, limit.PeriodUses
	}
	if narrow(m, limit.Starts, limit.Expires); !m.Expires.IsZero() && !m.Starts.Before(m.Expires) {
		return fmt.Errorf("no time is allowed: it must be from %s and before %s", m.Starts.UTC().Format(time.RFC3339), m.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

func narrow(m *receipt.Mandate, starts, expires time.Time) {
	if starts.After(m.Starts) {
		m.Starts = starts
	}
	if !expires.IsZero() && (m.Expires.IsZero() || expires.Before(m.Expires)) {
		m.Expires = expires
	}
}

// common returns the names that two lists both allow, and whether there are any. An
// empty list allows all.
func common(a, b []string) (both []string, ok bool) {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b), true
	}
	inB := map[string]bool{}
	for _, name := range b {
		inB[name] = true
	}
	both = slices.DeleteFunc(slices.Clone(a), func(name string) bool { return !inB[name] })
	return both, len(both) > 0
}

// least returns the lower of two limits on an amount. An empty one is no limit.
func least(a, b string) string {
	if a == "" || b != "" && money.Int(b).Cmp(money.Int(a)) < 0 {
		return b
	}
	return a
}
