package console

import (
	"cmp"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A tree shows so many children of each mandate, and so many rows in all.
const (
	childrenShown = 5
	treeRows      = 200
)

func mandatePath(id string) string { return "/mandate?id=" + url.QueryEscape(id) }

type mandateRow struct {
	receipt.Account
	Standing string // empty if it is active
	Frozen   bool
	Meters   []meter
	// Paid and Refunded split what was spent, if any of it went on refunds.
	Paid, Refunded string
	// Room is the least that any budget in its line has left, and RoomIn the mandate with that budget.
	Room, RoomIn string
	Children     []*mandateRow
	Family       int // how many children it has in all
	Visit        *visit
}

// A meter shows the use of one budget.
type meter struct {
	Period, Spent, Held, Left, Limit string
	SpentPart, DrawnPart             float64 // percentages; DrawnPart includes what is held
}

var periodWords = map[string]string{"day": "today"}

func newMeter(period, spent, held, limit string) meter {
	if period != "" {
		period = cmp.Or(periodWords[period], "this "+period)
	}
	return meter{period, spent, held, money.Minus(money.Minus(limit, spent), held), limit,
		percent(spent, limit), min(percent(spent, limit)+percent(held, limit), 100)}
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

func (v *visit) mandateRow(found *engine.Allowance, parent *mandateRow) *mandateRow {
	a, m := &found.Budget.Account, &found.Budget.Mandate
	row := &mandateRow{Account: *a, Frozen: found.Frozen, Visit: v}
	if standing := timeline.Standing(a, v.Now); standing != "active" {
		row.Standing, _, _ = strings.Cut(standing, " with ") // its own page names the ancestor that ended it
	}
	if a.Budget != "" {
		row.Meters = append(row.Meters, newMeter("", a.Spent, a.Held, a.Budget))
	}
	if limit := found.Budget.Limits.PeriodBudget; limit != "" {
		row.Meters = append(row.Meters, newMeter(m.Period, money.Minus(a.PeriodUsed, found.PeriodHeld), found.PeriodHeld, limit))
	}
	if parent != nil {
		row.Room, row.RoomIn = parent.Room, parent.RoomIn
	}
	for _, each := range row.Meters {
		if row.Room == "" || money.Int(each.Left).Cmp(money.Int(row.Room)) <= 0 {
			row.Room, row.RoomIn = each.Left, m.ID
		}
	}
	v.index.with(func() {
		row.Family, row.Refunded = v.index.tree.families.len(m.ID), v.index.books.refunds.get(m.ID)[money.Canonical(m.Currency)]
	})
	row.Paid = money.Minus(a.Spent, row.Refunded)
	return row
}

func (v *visit) mandateRows(ids []string, parent *mandateRow) (rows []*mandateRow, _ error) {
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := v.engine().Allowances(v.ctx, ids...)
	for i := range found {
		rows = append(rows, v.mandateRow(&found[i], parent))
	}
	return rows, err
}

// line returns a mandate and then its ancestors.
func (v *visit) line(id string) (rows []*mandateRow, _ error) {
	var line []engine.Allowance
	for next := id; next != "" || line == nil; next = line[len(line)-1].Budget.Mandate.Parent {
		found, err := v.engine().Allowances(v.ctx, next)
		if wire.Code(err) == "no_mandate" {
			return nil, refusal{http.StatusNotFound, "The log has no such mandate."}
		} else if err != nil {
			return nil, err
		}
		line = append(line, found...)
	}
	var parent *mandateRow
	for i := range slices.Backward(line) {
		parent = v.mandateRow(&line[i], parent)
		rows = append(rows, parent)
	}
	slices.Reverse(rows)
	return rows, nil
}

// A forest is part of one family of mandates, each with some of its descendants.
type forest struct {
	Rows   []*mandateRow
	Family int
	All    string // where to see the rest
	Window window
}

// forest shows those that have not ended first or, on numbered pages, all in order of issue.
func (v *visit) forest(parent *mandateRow, limit int) (f forest, err error) {
	var id string
	if parent != nil {
		id = parent.Mandate.ID
	}
	var ids []string
	v.index.with(func() {
		tree := &v.index.tree
		if f.Family = tree.families.len(id); v.Field("page") == "" {
			if ids = tree.pick(id, v.Now, limit); len(ids) < f.Family {
				f.All = v.link("page", 1)
			}
			return
		}
		f.Window = v.window("page", f.Family, limit)
		ids = tree.families.newest(id, f.Window)
	})
	if f.Rows, err = v.mandateRows(ids, parent); err != nil {
		return f, err
	}
	// Level by level, so that one deep branch cannot take all the rows.
	for all, i := slices.Clone(f.Rows), 0; i < len(all) && len(all) < treeRows && err == nil; i++ {
		v.index.with(func() { ids = v.index.tree.pick(all[i].Mandate.ID, v.Now, childrenShown) })
		all[i].Children, err = v.mandateRows(ids, all[i])
		all = append(all, all[i].Children...)
	}
	return f, err
}

func (v *visit) mandates() error {
	if err := v.catchUp(); err != nil {
		return err
	}
	f, err := v.forest(nil, pageSize)
	if err != nil {
		return err
	}
	v.Tab = "mandates"
	return v.render("mandates", "Mandates", f)
}

type mandatePage struct {
	*mandateRow
	Row       *mandateRow // the same, for a template to pass on
	Ancestors []*mandateRow
	Terms     []timeline.Fact
	Events    []timeline.Event
	Below     forest
}

func (v *visit) mandate() error {
	if err := v.catchUp(); err != nil {
		return err
	}
	line, err := v.line(v.r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	p := mandatePage{mandateRow: line[0], Row: line[0], Ancestors: line[1:], Terms: termsOf(&line[0].Mandate)}
	var seqs []int64
	v.index.with(func() {
		seqs = append(v.index.tree.mandates.get(p.Mandate.ID).History, v.index.tree.orders.latest(p.Mandate.Agent, pageSize)...)
	})
	slices.Sort(seqs)
	if p.Events, err = v.history(seqs); err != nil {
		return err
	}
	if p.Below, err = v.forest(line[0], pageSize); err != nil {
		return err
	}
	v.Tab = "mandates"
	return v.render("mandate", "Mandate "+text.Shorten(strings.TrimSpace(p.Mandate.ID), 40), p)
}
