package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
)

const (
	chartDays    = 30
	budgetsShown = 10
)

type overviewPage struct {
	Figures     figures
	Overflowed  bool
	Stopped     []rules.Stopped
	Charts      []chart
	Budgets     []*mandateRow
	Agents      []agentRow
	AgentWindow window
	Anchor      struct {
		Time   time.Time
		Name   string
		Behind int64 // receipts that it does not cover, besides its own
	}
	Key string
}

// A chart is what was paid in one currency, by day. Its bars' places are percentages.
type chart struct {
	Currency, Paid, Refunded, Peak string
	First, Last                    string
	Bars                           []bar
}

type bar struct {
	Day, Paid, Refunded string
	X, Y, Height        float64
}

func (v *visit) overview() error {
	p := &overviewPage{}
	key, err := v.log.Key(v.ctx)
	if err = cmp.Or(err, v.catchUp(), v.addAgents(p)); err != nil {
		return err
	}
	var ids []string
	var days [chartDays]figures
	v.index.with(func() {
		b := &v.index.books
		p.Figures, p.Overflowed, ids = b.all.clone(), b.overflowed, v.index.tree.pick("", v.Now, budgetsShown)
		for n := range days {
			days[n] = b.days[dayOf(v.chartDay(n))].clone()
		}
	})
	p.Key, p.Charts = key.String(), v.charts(days[:])
	if p.Budgets, err = v.mandateRows(ids, nil); err != nil {
		return err
	}
	if p.Stopped, err = v.engine().Stopped(v.ctx); err != nil {
		return err
	}
	if v.Head.Anchors > 0 {
		last, err := v.engine().LastAnchor(v.ctx, func(rules.Anchored) bool { return true })
		if err != nil {
			return err
		}
		p.Anchor.Time, p.Anchor.Name, p.Anchor.Behind = last.Time, anchorName(&last), v.Head.Size-last.Size-1
	}
	v.Tab = "overview"
	return v.render("overview", "Overview", p)
}

// addAgents pages them in order of appearance, which puts sub-agents after those that
// started them, and reads no more than one page.
func (v *visit) addAgents(p *overviewPage) error {
	p.AgentWindow = v.window("agents", int(v.Head.Agents), pageSize)
	records, err := v.engine().TrackRecords(v.ctx, int64(p.AgentWindow.From), int64(p.AgentWindow.To))
	v.index.with(func() {
		for _, r := range records {
			p.Agents = append(p.Agents, agentRow{r, v.index.books.agents.get(r.Agent)})
		}
	})
	slices.SortStableFunc(p.Agents, func(a, b agentRow) int { return cmp.Compare(b.Actions, a.Actions) })
	return err
}

func (v *visit) chartDay(n int) time.Time { return v.Now.UTC().AddDate(0, 0, n+1-chartDays) }

func (v *visit) charts(days []figures) (charts []chart) {
	label := func(n int) string { return v.chartDay(n).Format("2 Jan") }
	currencies := money.Sums{}
	for _, day := range days {
		maps.Copy(currencies, day.Paid)
		maps.Copy(currencies, day.Refunded)
	}
	for _, currency := range slices.Sorted(maps.Keys(currencies)) {
		c, paid, refunded := chart{Currency: currency, Peak: "0", First: label(0), Last: label(chartDays - 1)}, money.Sums{}, money.Sums{}
		for _, day := range days {
			paid.Add(day.Paid[currency], currency)
			if refunded.Add(day.Refunded[currency], currency); money.Int(day.Paid[currency]).Cmp(money.Int(c.Peak)) > 0 {
				c.Peak = day.Paid[currency]
			}
		}
		c.Paid, c.Refunded = cmp.Or(paid[currency], "0"), refunded[currency]
		for n, day := range days {
			b := bar{Day: label(n), Paid: day.Paid[currency], Refunded: day.Refunded[currency], X: (float64(n) + 0.15) * 100 / chartDays}
			if b.Paid != "" {
				b.Height = max(percent(b.Paid, c.Peak), 1)
			}
			if b.Y = 100 - b.Height; b.Paid+b.Refunded != "" {
				c.Bars = append(c.Bars, b)
			}
		}
		charts = append(charts, c)
	}
	slices.SortStableFunc(charts, func(a, b chart) int { return len(b.Bars) - len(a.Bars) })
	return charts
}
