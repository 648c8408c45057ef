package audit

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A mandate with a new id can lift a limit as well as a new version can. So it is compared
// with its forerunners: the agent's mandates that stand, and those that have ended and
// that none has followed yet.

// maxForerunners bounds the work that one mandate costs. The oldest are forgotten.
const maxForerunners = 32

// forerunners returns an agent's, oldest first. One that needs no mandate has none.
func (a *Audit) forerunners(agent string, now time.Time) (all []receipt.Account) {
	for _, id := range recall[[]string](a, forerunnerNote+agent) {
		account, err := a.Rules().Account(id, now)
		a.fail(err)
		all = append(all, account)
	}
	return all
}

func (a *Audit) noteForerunners(agent string, all []receipt.Account) {
	var ids []string
	for _, account := range all[max(0, len(all)-maxForerunners):] {
		ids = append(ids, account.Mandate.ID)
	}
	a.memory.Note(forerunnerNote+agent, &ids)
}

// succeed makes a mandate with a new id one of its agent's forerunners. It returns what the
// mandate allows beyond the nearest of the others, and that one's terms if they are the
// difference, so that a later version can be seen to take it back.
func (a *Audit) succeed(m *receipt.Mandate, now time.Time) (changes []string, replaced receipt.Mandate) {
	all := a.forerunners(m.Agent, now)
	if m.Parent != "" { // a child only narrows its parent
		if len(all) == 0 && m.Task == "" {
			a.noteForerunners(m.Agent, []receipt.Account{{Mandate: *m}})
		}
		return nil, replaced
	}
	// Before its first action an agent is being set up, perhaps with several mandates.
	record, err := a.Rules().TrackRecord(m.Agent)
	settingUp := record.Actions == 0
	a.fail(err)

	var nearest *receipt.Account
	for _, old := range slices.Backward(rivals(all, m, settingUp)) {
		if more := beyond(&old, m, now, settingUp); nearest == nil || len(more) < len(changes) {
			nearest, changes = &old, more
		}
	}
	all = slices.DeleteFunc(all, func(old receipt.Account) bool {
		return ended(&old, now) && old.Mandate.Currency == m.Currency &&
			(nearest != nil && old.Mandate.ID == nearest.Mandate.ID || len(looserTerms(&old, m, now)) == 0)
	})
	a.noteForerunners(m.Agent, append(all, receipt.Account{Mandate: *m}))
	if len(changes) == 0 {
		return nil, replaced
	}
	if len(rules.Looser(&nearest.Mandate, m, now)) > 0 {
		replaced = nearest.Mandate
	}
	changes[0] = "against mandate " + nearest.Mandate.ID + ", " + changes[0]
	return changes, replaced
}

// rivals returns the forerunners with which m is compared: those in its currency, or else any
// that kept the agent from what m covers. A mandate about money restricts nothing else.
func rivals(all []receipt.Account, m *receipt.Mandate, settingUp bool) []receipt.Account {
	same := slices.DeleteFunc(slices.Clone(all), func(old receipt.Account) bool { return old.Mandate.Currency != m.Currency })
	if len(same) > 0 || m.Currency == "" || settingUp {
		return same
	}
	return all
}

// beyond lists what m allows that a forerunner did not.
func beyond(old *receipt.Account, m *receipt.Mandate, now time.Time, settingUp bool) []string {
	was := &old.Mandate
	if was.Currency != m.Currency {
		return []string{"payments in " + m.Currency + " are allowed as well"}
	}
	changes := looserTerms(old, m, now)
	if was.Parent != "" {
		changes = append(changes, "parent "+was.Parent+" removed")
	}
	// The same terms still allow more, since a new id starts with an empty account.
	counted := was.Budget != "" || was.Uses > 0 || was.Period != ""
	switch {
	case len(changes) > 0, !counted, settingUp, renews(old, m, now):
	case !old.Revoked:
		changes = []string{"a further allowance beside it"}
	case outgrows(old, m):
		changes = []string{"what was drawn no longer counts"}
	}
	return changes
}

// outgrows reports whether m allows more than was left in a forerunner's account.
func outgrows(old *receipt.Account, m *receipt.Mandate) bool {
	was := &old.Mandate
	periodLeft := new(big.Int).Sub(money.Int(was.PeriodBudget), money.Int(old.PeriodUsed))
	return old.Left != "" && money.Less(old.Left, m.Budget) || was.PeriodBudget != "" && money.Int(m.PeriodBudget).Cmp(periodLeft) > 0 ||
		was.Uses > 0 && m.Uses > was.Uses-old.Uses || was.PeriodUses > 0 && m.PeriodUses > was.PeriodUses-old.PeriodUses
}

// looserTerms is [rules.Looser], but lets a renewal have its own dates, scopes and task.
func looserTerms(old *receipt.Account, m *receipt.Mandate, now time.Time) []string {
	was := old.Mandate
	if renews(old, m, now) {
		if !m.Expires.IsZero() {
			was.Expires = m.Expires
		}
		if len(m.Scopes) > 0 && len(m.Scopes) <= len(was.Scopes) {
			was.Scopes = m.Scopes
		}
		was.Task = cmp.Or(m.Task, was.Task)
	}
	return rules.Looser(&was, m, now)
}

// renews reports whether a forerunner has run its course by the time that m starts.
func renews(old *receipt.Account, m *receipt.Mandate, now time.Time) bool {
	if m.Starts.After(now) {
		now = m.Starts
	}
	return spent(old, now)
}

// spent reports whether a mandate has expired, or successes have used it up.
func spent(account *receipt.Account, now time.Time) bool {
	m := &account.Mandate
	return !m.Expires.IsZero() && !now.Before(m.Expires) || m.Uses > 0 && account.Uses-account.Open >= m.Uses ||
		account.Budget != "" && money.Int(account.Spent).Cmp(money.Int(account.Budget)) >= 0
}

func ended(account *receipt.Account, now time.Time) bool {
	return account.Revoked || account.EndedBy != "" || spent(account, now)
}

// retire forgets a revoked mandate if another in its currency stands, which is then the
// limit. Otherwise a wide mandate that stood for a minute would excuse the next like it.
func (a *Audit) retire(id string, now time.Time) {
	m := recall[receipt.Mandate](a, mandateNote+id)
	all := a.forerunners(m.Agent, now)
	if slices.ContainsFunc(all, func(other receipt.Account) bool { return other.Mandate.Currency == m.Currency && !ended(&other, now) }) {
		a.noteForerunners(m.Agent, slices.DeleteFunc(all, func(old receipt.Account) bool { return old.Mandate.ID == id }))
	}
}
