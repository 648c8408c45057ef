package service

import (
	"cmp"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// The sizes of a page of actions.
const (
	usualPage   = 100
	largestPage = 1000
)

// A query hands out a URL's parameters, and remembers the first fault. A filter
// that is misspelled or empty is a fault: ignoring it would widen the answer.
type query struct {
	call *call
	left url.Values
	err  error
}

func (c *call) query() *query {
	values, err := url.ParseQuery(c.request.URL.RawQuery)
	if err != nil {
		err = api.BadRequest("the query cannot be read: %v", err)
	}
	return &query{c, values, err}
}

func (q *query) failf(format string, args ...any) {
	q.err = cmp.Or(q.err, api.BadRequest(format, args...))
}

func (q *query) states(name string) (states []receipt.Status) {
	for _, value := range q.left[name] {
		for word := range strings.SplitSeq(value, ",") {
			if states = append(states, receipt.Status(folded(word))); folded(word) == "" {
				q.failf("the parameter %s is empty", name)
			}
		}
	}
	delete(q.left, name)
	return states
}

func (q *query) text(name string) string {
	value := q.left.Get(name)
	if q.left.Has(name) && (value == "" || len(q.left[name]) > 1) {
		q.failf("the parameter %s needs exactly one value", name)
	}
	delete(q.left, name)
	return value
}

func (q *query) number(name string, usual, least, most int64) int64 {
	value := q.text(name)
	if value == "" {
		return usual
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < least || n > most {
		q.failf("%s must be a whole number from %d to %d", name, least, most)
	}
	return n
}

func (q *query) time(name string) (t time.Time) {
	if value := q.text(name); value != "" {
		var err error
		if t, err = text.ParseTime(value); err != nil {
			q.failf("%s: %v", name, err)
		}
	}
	return t
}

// unixTime reads seconds since 1970, to the millisecond.
func (q *query) unixTime(name string) time.Time {
	value := q.text(name)
	if value == "" {
		return time.Time{}
	}
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || !(math.Abs(seconds) < 1e15) {
		q.failf("%s must be a number of seconds since 1970", name)
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000)))
}

// agent returns the one that the caller asks about, or "" for all.
func (q *query) agent() string {
	agent, err := q.call.as(q.text("agent_id"))
	q.err = cmp.Or(q.err, err)
	return agent
}

// end returns the first fault, once every parameter has been asked for.
func (q *query) end() error {
	for name := range q.left {
		q.failf("there is no parameter %.64q", name)
	}
	return q.err
}
