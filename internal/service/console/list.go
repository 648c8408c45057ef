package console

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

type listing struct {
	Actions  []*receipt.Action
	Others   []note // what a search found that is no action
	States   []receipt.Status
	Filtered bool
	Older    string
	// InArguments says that the search fell back on the arguments of the newest actions.
	InArguments bool
}

func (v *visit) actions() error {
	if ref := strings.ToLower(v.Field("id")); syntax.IsHex(ref, 64) {
		if _, err := v.log.Action(v.ctx, ref); !errors.Is(err, chain.ErrNoAction) {
			return v.redirect("/actions/" + ref)
		}
	}
	l := &listing{States: states, Filtered: v.r.URL.RawQuery != ""}
	q, err := v.query()
	if err == nil && v.Field("id") != "" {
		err = v.search(l, q, v.Field("id"))
	} else if err == nil {
		err = v.list(l, q)
	}
	if err != nil {
		v.explain(err)
	}
	v.Tab, v.OwnSearch = "actions", true
	return v.render("actions", "Actions", l)
}

var states = []receipt.Status{receipt.Pending, receipt.Succeeded, receipt.Failed, receipt.Unknown, receipt.Disputed}

// query reads the filters. Both ends of the range are within it.
func (v *visit) query() (q chain.Query, err error) {
	q = chain.Query{Agent: v.Field("agent"), Task: v.Field("task"), Payee: v.Field("payee")}
	if state := receipt.Status(strings.ToLower(v.Field("state"))); state != "" {
		var c syntax.Checker
		if syntax.OneOf(&c, "a state", state, states...); c.Err != nil {
			return q, refusal{http.StatusBadRequest, sentence(c.Err.Error())}
		}
		q.States = []receipt.Status{state}
	}
	for name, bound := range map[string]*time.Time{"since": &q.Since, "until": &q.Until} {
		if typed := v.Field(name); typed != "" {
			if *bound, err = text.ParseTime(typed); err != nil {
				return q, refusal{http.StatusBadRequest, sentence(err.Error())}
			}
		}
	}
	if !q.Until.IsZero() {
		if q.Until = q.Until.Add(precision(v.Field("until"), q.Until)); !q.Since.Before(q.Until) {
			return q, refusal{http.StatusBadRequest, "The range is inverted: From (" + v.Field("since") + ") is later than To (" + v.Field("until") + "). Swap them."}
		}
	}
	if before, err := strconv.ParseInt(v.Field("before"), 10, 64); err == nil {
		q.Before = max(before, 0)
	}
	return q, nil
}

// precision returns how long the time that someone typed lasts: a day, a minute or a second.
func precision(typed string, t time.Time) time.Duration {
	switch colons := strings.Count(typed, ":"); {
	case colons == 0:
		return 24 * time.Hour
	case colons == 1 && t.Second() == 0:
		return time.Minute
	}
	return time.Second
}

func (v *visit) list(l *listing, q chain.Query) error {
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
