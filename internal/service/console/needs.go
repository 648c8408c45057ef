package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// queueSize is how many items Needs you shows, and so the largest selection.
const queueSize = 200

type needsPage struct {
	*alert.Summary
	Rows       []queueRow
	Window     window
	Matching   money.Sums // at stake in what the filter leaves
	Selectable int
	CanAsk     bool
	// Of a selection that was just sent.
	Notes  map[string]note // by action_ref
	Warned []string
	Left   []note // about items that are no longer listed
}

type queueRow struct {
	alert.Item
	// Choice names an action and the revision that is shown. A request has none: it is decided on its own page.
	Choice string
	Chosen bool
	Note   note
}

// Within returns an address with the filter of Needs you, which an item's page and
// forms pass on, and with any more names and values.
func (v *visit) Within(path string, more ...string) string {
	query := url.Values{}
	for _, f := range timeline.Pairs(append(more, "kind", v.Field("kind"), "q", v.Field("q"))...) {
		query.Set(f.Name, f.Value)
	}
	return path + text.Prefixed("?", query.Encode())
}

// queue returns the items that pass the filter, oldest first.
func (v *visit) queue(s *alert.Summary) []alert.Item {
	kind, words := strings.ToLower(v.Field("kind")), strings.Fields(fold(v.Field("q")))
	return slices.DeleteFunc(slices.Clone(s.Items), func(i alert.Item) bool {
		return kind != "" && i.Kind != kind || len(words) > 0 && !hasAll(words,
			i.Agent, i.Type, i.Scope, i.Name, i.Task, i.Provider, i.Payee, i.Cause, i.Currency, money.Format(i.Amount, i.Currency))
	})
}

func hasAll(words []string, fields ...string) bool {
	all := fold(strings.Join(fields, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
}

func (v *visit) needs() error { return v.showNeeds(&needsPage{}) }

func (v *visit) showNeeds(p *needsPage) (err error) {
	if p.Summary, err = alert.Read(v.ctx, v.log); err != nil {
		return err
	}
	items := v.queue(p.Summary)
	p.Window, p.Matching, p.CanAsk = v.window("page", len(items), queueSize), money.Sums{}, v.config.Reconciler != nil
	for _, item := range items {
		p.Matching.Add(item.Amount, item.Currency)
	}
	for _, item := range items[p.Window.From:p.Window.To] {
		row := queueRow{Item: item, Note: p.Notes[item.Ref]}
		if delete(p.Notes, item.Ref); item.Ref != "" && v.Operator() {
			row.Choice, p.Selectable = item.Ref+":"+item.Revision, p.Selectable+1
			row.Chosen = v.Field("select") == "all" || slices.Contains(v.r.PostForm["item"], row.Choice)
		}
		p.Rows = append(p.Rows, row)
	}
	for ref, n := range p.Notes {
		p.Left = append(p.Left, note{ref[:8] + ": " + n.Text, "/actions/" + ref})
	}
	slices.SortFunc(p.Left, func(a, b note) int { return cmp.Compare(a.Text, b.Text) })
	v.Tab = "needs"
	return v.render("needs", "Needs you", p)
}

// selection asks about, or resolves, the items that were ticked.
func (v *visit) selection() error {
	p := &needsPage{Notes: map[string]note{}}
	chosen, err := v.chosen()
	if err == nil && v.Posted("do") == "ask" {
		err = v.askAbout(p, chosen)
	} else if err == nil {
		err = v.resolveAll(p, chosen)
	}
	if err != nil {
		v.explain(err)
	}
	return v.showNeeds(p)
}

func (v *visit) chosen() (chosen []*finding, _ error) {
	for _, choice := range v.r.PostForm["item"] {
		ref, saw, _ := strings.Cut(choice, ":")
		if !syntax.IsHex(ref, 64) || len(chosen) == queueSize {
			return nil, refusal{http.StatusBadRequest, "That is no selection from this page, so nothing was done."}
		}
		if !slices.ContainsFunc(chosen, func(f *finding) bool { return f.ref == ref }) {
			chosen = append(chosen, &finding{ref: ref, saw: saw})
		}
	}
	if len(chosen) == 0 {
		return nil, refusal{http.StatusBadRequest, "Nothing was selected. Tick the actions, or choose Select all."}
	}
	return chosen, nil
}

func (v *visit) askAbout(p *needsPage, chosen []*finding) error {
	if v.config.Reconciler == nil {
		return errNoProvider
	}
	ctx, cancel := context.WithTimeout(v.ctx, providerTime)
	defer cancel()
	var asked int
	now := map[receipt.Status]int{}
	err := v.config.Reconciler.Reconcile(ctx, v.log, refsOf(chosen), func(r reconcile.Result) {
		asked++
		if now[r.Action.State]++; r.Action.State != receipt.Succeeded && r.Action.State != receipt.Failed {
			p.Notes[r.Action.Ref] = note{Text: verdictOf(&r)}
		}
	})
	v.Notice = fmt.Sprintf("Asked the provider about %d: %d succeeded, %d failed, and %d still open.",
		asked, now[receipt.Succeeded], now[receipt.Failed], len(p.Notes))
	if ctx.Err() != nil {
		return refusal{http.StatusGatewayTimeout, "The provider is slow, and not all were looked up. Ask again for the rest."}
	}
	return err
}

// resolveAll records nothing until each warning has been shown. After that, an
// item with a warning is recorded only if the person says so.
func (v *visit) resolveAll(p *needsPage, chosen []*finding) error {
	if err := v.prepare(chosen); err != nil {
		return err
	}
	unseen := slices.ContainsFunc(chosen, func(f *finding) bool { return f.warning.Text != "" && !v.wasWarned(f) })
	var recorded, already, changed int
	for _, f := range chosen {
		if !unseen && (f.warning.Text == "" || v.Posted("despite") == "yes") {
			v.record(f)
		}
		switch {
		case f.already:
			if already++; f.action.State != f.outcome.Status {
				changed++
			}
		case f.recorded:
			recorded++
		case f.refused != nil:
			p.Notes[f.ref] = note{Text: sentence(clock.Respell(f.refused.Error()))}
		case f.warning.Text != "":
			p.Notes[f.ref], p.Warned = f.warning, append(p.Warned, f.warningID())
		}
	}
	if recorded > 0 {
		v.Notice = fmt.Sprintf("Signed into the log: %d resolved as %s.", recorded, v.Posted("status"))
	}
	if already > 0 {
		v.Notice = strings.TrimSpace(fmt.Sprintf("%s This form was sent before: %d already had its finding, and nothing more was signed for them.", v.Notice, already))
	}
	if changed > 0 {
		v.Notice += fmt.Sprintf(" Of those, %d changed afterwards.", changed)
	}
	switch left := len(chosen) - recorded - already; {
	case unseen:
		return refusal{http.StatusConflict, fmt.Sprintf("Not recorded yet: %d of the %d have a warning. Read them, and sign again.", len(p.Warned), len(chosen))}
	case left > 0:
		return refusal{http.StatusConflict, fmt.Sprintf("%d of the %d were left as they are. Each says why.", left, len(chosen))}
	}
	v.r.PostForm = nil // the form starts afresh
	return nil
}

// onward leads from a decision to the next item in the queue or, if there is none, back to
// its own page. after names what was decided, for that page to tell.
func (v *visit) onward(own, after string) error {
	s, err := alert.Read(v.ctx, v.log)
	path := own
	if err == nil { // the decision is recorded, whatever comes of this
		since, _ := time.Parse(time.RFC3339Nano, v.Posted("since"))
		items := slices.DeleteFunc(v.queue(s), func(i alert.Item) bool { return i.Path() == own })
		if len(items) > 0 {
			path = items[max(0, slices.IndexFunc(items, func(i alert.Item) bool { return !i.Since.Before(since) }))].Path()
		}
	}
	return v.redirect(v.Within(path, "after", after))
}

// tellAfter says how the item that was just decided stands. It goes by the log, so a link cannot make it lie.
func (v *visit) tellAfter(own string) {
	id := v.Field("after")
	if id == "" || v.Notice != "" {
		return
	}
	if a, err := v.log.Action(v.ctx, id); err == nil && (a.State == receipt.Succeeded || a.State == receipt.Failed) {
		v.Notice, v.NoticeLink = fmt.Sprintf("The finding is signed into the log: %s has %s.", describe(&a.Intent), a.State), "/actions/"+a.Ref
	} else if r, err := v.engine().Request(v.ctx, id); err == nil && r.Approval != "" {
		state := map[bool]string{true: "waits for another approver", false: "is " + string(r.State)}[r.State == receipt.Pending]
		v.Notice, v.NoticeLink = fmt.Sprintf("The decision is signed into the log: %s %s.", describe(&r.Intent), state), "/requests/"+r.ID
	}
	if v.NoticeLink == own {
		v.NoticeLink = ""
	} else if v.Notice != "" {
		v.Notice += " This is the next that needs you."
	}
}
