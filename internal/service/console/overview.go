package console

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/receipt"
)

const chartDays = 30

type overviewPage struct {
	Spent, Prevented alert.Sums
	Charts           []chart
	Budgets          []budget
	Agents           []receipt.TrackRecord
	BudgetWindow     window
	AgentWindow      window
	Anchor           struct {
		Time   time.Time
		Name   string
		Behind int64 // receipts that it does not cover, besides its own
	}
	Key string
}

// A chart is the spend in one currency, by day. Its bars' places are percentages.
type chart struct {
	Currency, Total, Peak string
	First, Last           string
	Bars                  []bar
}

type bar struct {
	Day, Amount  string
	X, Y, Height float64
}

type budget struct {
	receipt.Account
	Standing string
	Meters   []meter
}

// A meter shows the use of one limit.
type meter struct {
	Period, Used, Limit string
	Spent, Drawn        float64 // percentages; Drawn includes what is held
}

func (v *visit) overview() error {
	p := &overviewPage{Spent: alert.Sums{}, Prevented: alert.Sums{}}
	key, err := v.log.Key(v.ctx)
	if err = cmp.Or(err, v.addAgents(p), v.addCharts(p), v.addBudgets(p)); err != nil {
		return err
	}
	if p.Key = key.String(); v.Head.Anchors > 0 {
		last, err := v.engine().LastAnchor(v.ctx, func(rules.Anchored) bool { return true })
		if err != nil {
			return err
		}
		p.Anchor.Time, p.Anchor.Name, p.Anchor.Behind = last.Time, anchorName(&last), v.Head.Size-last.Size-1
	}
	v.Tab = "overview"
	return v.render("overview", "Overview", p)
}

func (v *visit) addAgents(p *overviewPage) (err error) {
	if p.Agents, err = v.engine().TrackRecords(v.ctx, 0, v.Head.Agents); err != nil {
		return err
	}
	for _, r := range p.Agents {
		for _, t := range r.Totals {
			p.Spent.Add(t.Spent, t.Currency)
			p.Prevented.Add(t.Prevented, t.Currency)
		}
	}
	slices.SortStableFunc(p.Agents, func(a, b receipt.TrackRecord) int { return cmp.Compare(b.Actions, a.Actions) })
	p.AgentWindow = v.window("agents", len(p.Agents))
	p.Agents = p.Agents[p.AgentWindow.From:p.AgentWindow.To]
	return nil
}

func (v *visit) addCharts(p *overviewPage) error {
	day := func(n int) time.Time { return v.Now.UTC().AddDate(0, 0, n+1-chartDays) }
	var days [chartDays]alert.Sums
	sums := alert.Sums{}
	daily, err := v.engine().Days(v.ctx, chartDays)
	if err != nil {
		return err
	}
	for n, totals := range daily {
		days[n] = alert.Sums{}
		for _, t := range totals {
			days[n].Add(t.Spent, t.Currency)
			sums.Add(t.Spent, t.Currency)
		}
	}
	for _, currency := range slices.Sorted(maps.Keys(sums)) {
		c := chart{Currency: currency, Total: sums[currency], First: day(0).Format("2 Jan"), Last: day(chartDays - 1).Format("2 Jan")}
		for _, spent := range days {
			if s := spent[currency]; cmp.Or(cmp.Compare(len(s), len(c.Peak)), cmp.Compare(s, c.Peak)) > 0 {
				c.Peak = s
			}
		}
		for n, spent := range days {
			if s := spent[currency]; s != "" {
				height := max(percent(s, c.Peak), 1)
				c.Bars = append(c.Bars, bar{day(n).Format("2 Jan"), s, (float64(n) + 0.15) * 100 / chartDays, 100 - height, height})
			}
		}
		p.Charts = append(p.Charts, c)
	}
	slices.SortStableFunc(p.Charts, func(a, b chart) int { return len(b.Bars) - len(a.Bars) })
	return nil
}

func (v *visit) addBudgets(p *overviewPage) error {
	p.BudgetWindow = v.window("mandates", int(v.Head.Mandates))
	budgets, err := v.engine().Budgets(v.ctx, v.Head.Mandates-int64(p.BudgetWindow.To), v.Head.Mandates-int64(p.BudgetWindow.From))
	if err != nil {
		return err
	}
	for _, found := range slices.Backward(budgets) {
		a := found.Account
		b, m := budget{Account: a}, &a.Mandate
		if standing := timeline.Standing(&a, v.Now); standing != "active" {
			b.Standing = standing
		}
		if spent := percent(a.Spent, a.Budget); a.Budget != "" {
			b.Meters = append(b.Meters, meter{"", a.Spent, a.Budget, spent, min(spent+percent(a.Held, a.Budget), 100)})
		}
		if limit := found.Limits.PeriodBudget; limit != "" {
			used := cmp.Or(a.PeriodUsed, "0")
			b.Meters = append(b.Meters, meter{m.Period, used, limit, percent(used, limit), 0})
		}
		p.Budgets = append(p.Budgets, b)
	}
	return nil
}

// percent is for drawing, and stops at 100.
func percent(part, whole string) float64 {
	ratio, ok := new(big.Rat).SetString(part + "/" + whole)
	if !ok {
		return 0
	}
	f, _ := ratio.Float64()
	return float64(int(min(f, 1)*1000)) / 10
}
