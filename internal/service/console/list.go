package console

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func (v *visit) needs() error {
	s, err := alert.Read(v.ctx, v.log)
	if err != nil {
		return err
	}
	w := v.window("page", len(s.Items))
	v.Tab = "needs"
	return v.render("needs", "Needs you", struct {
		*alert.Summary
		Shown  []alert.Item
		Window window
	}{s, s.Items[w.From:w.To], w})
}

type listing struct {
	Actions  []*receipt.Action
	States   []string
	Filtered bool
	Older    string
}

// Field returns a field of the query, and Posted one of a form: a link must not
// be able to fill in a decision.
func (v *visit) Field(name string) string  { return strings.TrimSpace(v.r.URL.Query().Get(name)) }
func (v *visit) Posted(name string) string { return strings.TrimSpace(v.r.PostFormValue(name)) }

func (v *visit) actions() error {
	if ref := strings.ToLower(v.Field("id")); syntax.IsHex(ref, 64) {
		if _, err := v.log.Action(v.ctx, ref); !errors.Is(err, chain.ErrNoAction) {
			return v.redirect("/actions/" + ref)
		}
	}
	l := &listing{States: []string{"pending", "succeeded", "failed", "unknown", "disputed"}, Filtered: v.r.URL.RawQuery != ""}
	if err := v.search(l); err != nil {
		v.explain(err)
	}
	v.Tab = "actions"
	return v.render("actions", "Actions", l)
}

func (v *visit) search(l *listing) (err error) {
	q := chain.Query{Agent: v.Field("agent"), Task: v.Field("task"), Payee: v.Field("payee"), ProviderID: v.Field("id")}
	if state := v.Field("state"); state != "" {
		q.States = []receipt.Status{receipt.Status(strings.ToLower(state))}
	}
	for name, bound := range map[string]*time.Time{"since": &q.Since, "until": &q.Until} {
		if typed := v.Field(name); typed != "" {
			if *bound, err = text.ParseTime(typed); err != nil {
				return refusal{http.StatusBadRequest, sentence(err.Error())}
			}
		}
	}
	if before, err := strconv.ParseInt(v.Field("before"), 10, 64); err == nil {
		q.Before = max(before, 0)
	}
	for a, err := range v.log.List(v.ctx, q) {
		if err != nil {
			return err
		}
		if len(l.Actions) == pageSize {
			l.Older = v.link("before", l.Actions[pageSize-1].Seq)
			break
		}
		l.Actions = append(l.Actions, &a)
	}
	return nil
}
