package rail

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	pathForm = `([\w-]+(\[\])?|\[\])(\.[\w-]+(\[\])?)*`
	// A path that is only read can also pick items.
	pickForm     = `\[(\w+=[\w-]+)?\]`
	pickPathForm = `([\w-]+(` + pickForm + `)?|` + pickForm + `)(\.[\w-]+(` + pickForm + `)?)*`
)

var (
	nameForm    = text.Pattern(`^[a-z][a-z0-9_-]{0,39}$`)
	headerForm  = text.Pattern(`^[A-Za-z][A-Za-z0-9-]*$`)
	sourceForm  = text.Pattern(`^(=.+|header:[A-Za-z0-9-]+|path:\w+|(object:)?` + pickPathForm + `)$`)
	bodyForm    = text.Pattern(`^` + pathForm + `$`)
	placeForm   = text.Pattern(`^(header:[A-Za-z0-9-]+|` + pathForm + `)$`)
	patternForm = text.Pattern(`^(POST|PUT|PATCH|DELETE) ((/([\w.~:@+=-]+|\{\w+\}))+(/\*)?|/\*)$`)
	targetForm  = text.Pattern(`^(/[\w.~:@+={}-]+)+(\?[^\s#]+)?$`)
	statusForm  = text.Pattern(`^[2-5](\d\d|xx)$`)
	codeForm    = text.Pattern(`^[A-Z]{3}$`)
	lineForm    = text.Pattern(`^[ -~]*$`)
)

// A checker keeps the first fault in a rail, with the place that it is about.
type checker struct {
	place string
	err   error
}

func (c *checker) need(ok bool, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("%s%s", c.place, fmt.Sprintf(format, args...))
	}
}

// form checks each value that is set.
func (c *checker) form(form func() *regexp.Regexp, what string, values ...string) {
	for _, value := range values {
		c.need(value == "" || form().MatchString(value), "%.60q is not %s", value, what)
	}
}

func (c *checker) oneOf(name, value string, allowed ...string) {
	c.need(slices.Contains(allowed, value), "%s must be one of %s, not %.40q", name, strings.Trim(strings.Join(allowed, ", "), ", "), value)
}

func (c *checker) sources(sources ...string) {
	c.need(!slices.Contains(sources, ""), "a place is empty")
	c.form(sourceForm, `a place such as "items[].amount", "header:NAME", "path:NAME", "object:amount" or "=USD"`, sources...)
}

func (c *checker) headers(headers map[string]string) {
	for name, value := range headers {
		c.need(headerForm().MatchString(name) && lineForm().MatchString(value), "%.40q is no header", name)
	}
}

// check checks a rail, and fills in what follows from it.
func (r *Rail) check() error {
	c, how := &checker{}, &r.Credential
	c.need(nameForm().MatchString(r.Name), "the name must be lower-case letters, digits, - and _")
	if r.Upstream != "" {
		c.need(CheckUpstream(r.Name, r.Upstream) == nil, "the upstream must be an https URL, or http on this machine, with no password or query")
	}
	r.FlightTime = cmp.Or(r.FlightTime, Duration(15*time.Minute))
	r.Body = cmp.Or(r.Body, "json")
	c.oneOf("body", r.Body, "json", "form")
	c.oneOf("units", r.Units, "", "minor", "major", "stripe")
	c.oneOf("extension", r.Extension, "", "stripe")
	c.oneOf("paging.time_format", r.Paging.TimeFormat, "", "rfc3339", "unix")
	for code, places := range r.Decimals {
		c.need(codeForm().MatchString(code) && 0 <= places && places <= 18, "decimals takes upper-case currency codes, each with 0 to 18 places")
	}
	c.need(how.Header != "", "credential.header is missing")
	c.form(lineForm, "a line of ASCII", how.Prefix)
	c.form(targetForm, "a path", how.TokenPath)
	c.form(headerForm, "the name of a header", slices.Concat(List{how.Header, how.IDHeader, r.AccountHeader}, r.Headers, r.RefusedHeaders)...)
	for _, name := range append(List{r.AccountHeader}, r.Headers...) {
		own := slices.Concat(List{how.Header, "Authorization", "Host", "Cookie", "Content-*", "Transfer-Encoding", "Accept-Encoding", "Counterfoil-*"}, overrides)
		c.need(!own.fits(name), "the header %s cannot be passed on", name)
	}
	c.form(bodyForm, "the path of a parameter", slices.Concat(r.Text, r.Ignored, r.Private)...)
	c.sources(slices.Concat(r.Error.Code, r.Error.Message, r.Error.ID, slices.Collect(maps.Keys(r.Error.Absent)))...)
	c.headers(r.LookupHeaders)
	c.headers(r.GuardHeaders)
	for _, origin := range r.Origins {
		c.need(CheckUpstream(r.Name, origin) == nil, "origins has %.60q, which is no https URL", origin)
	}
	r.checkKey(c, &r.Key)
	checkReplies(c, r.Replies)
	r.Refusals.check(c)
	for _, name := range slices.Sorted(maps.Keys(r.Kinds)) {
		c.place = "kinds." + name + ": "
		r.checkKind(c, name)
	}
	c.place = ""
	c.need(len(r.Routes) > 0, "it has no routes")
	for i := range r.Routes {
		c.place = fmt.Sprintf("routes[%d]: ", i)
		r.checkRoute(c, i)
	}
	return c.err
}

// checkUnits leaves no default: to take dollars for cents would let a budget be spent a hundred times.
func (r *Rail) checkUnits(c *checker, amounts List) {
	c.need(len(amounts) == 0 || r.Units != "", `an amount needs the rail's units: "minor" for 4200, or "major" for 42.00`)
}

func (r *Rail) checkKey(c *checker, key *Key) {
	c.form(placeForm, "a place for the key", key.At)
	c.need(key.At == "" || key.Life > 0, "a key needs its life, such as \"24h\"")
	c.need(!key.Kept || key.At != "" && !key.Quoted, "a key that is kept needs a place, and cannot be quoted")
	for _, pattern := range key.MadeUp {
		p, err := regexp.Compile(`^(?:` + pattern + `)$`)
		c.need(err == nil, "made_up has %.60q, which is no regular expression", pattern)
		r.madeUp = append(r.madeUp, p)
	}
}

func checkReplies(c *checker, rows []Meaning) {
	for _, row := range rows {
		c.need(len(row.Status) > 0, "a row of replies needs a status")
		c.form(statusForm, `a status such as "402" or "5xx"`, row.Status...)
		c.oneOf("means", row.Means, "refused", "rejected", "declined", "exists", "unknown")
		c.form(nameForm, "a code", row.Code)
		c.sources(slices.AppendSeq(slices.Clone(row.ID), maps.Keys(row.When))...)
		proves := row.Means != "exists" && row.Means != "unknown"
		c.need(!proves || len(row.When) > 0 || !slices.ContainsFunc(row.Status, func(s string) bool { return !strings.HasPrefix(s, "4") }),
			"only a 4xx can prove by its status alone that nothing was done")
	}
}

func (f *Refusals) check(c *checker) {
	for kind, status := range f.Status {
		c.need(usualStatus[kind] != 0 && 400 <= status && status <= 599, "refusals.status takes a refusal such as waiting or denied, and a status from 400 to 599")
	}
	for kind := range f.Type {
		c.need(usualStatus[kind] != 0 || kind == "default", "refusals.type has %.40q, which is no refusal", kind)
	}
	c.headers(f.Headers)
}

func (r *Rail) checkKind(c *checker, name string) {
	k := r.Kinds[name]
	k.Name, k.rail, k.keyTags = name, r, slices.Clone(k.KeyTag)
	if len(k.ID) == 0 {
		k.ID = List{"id"}
	}
	c.need(nameForm().MatchString(name), "the name must be lower-case letters, digits, - and _")
	c.form(targetForm, "a path with its query", k.Get, k.Find, k.List, k.Search)
	c.form(bodyForm, "the path of a member", k.Under, k.Items)
	c.need(k.Get == "" || strings.Contains(k.Get, "{id}"), "get needs {id}")
	c.need(k.Find == "" || strings.Contains(k.Find, "{key}"), "find needs {key}")
	c.need(k.List == "" || r.Paging.Cursor != "", "a list needs paging.cursor, or it could not be read to its end")
	if k.Across != "" {
		other := r.Kinds[k.Across]
		c.need(other != nil && other.List != "" && other.Across == "" && strings.Contains(k.List, "{"+k.Across+"}"),
			"across must name a kind with a plain list, and list must have that name in braces")
	}
	c.need(len(k.Amount) == 0 || len(k.Currency) > 0, "an amount needs a currency")
	r.checkUnits(c, k.Amount)
	c.need(len(k.States) > 0, `it needs states; [{"state": "succeeded"}] says that each one is done`)
	c.sources(slices.Concat(k.ID, k.Alias, k.Parent, k.Status, k.Amount, k.Currency, k.Payee, k.Time, k.Refunded, k.Fee, k.Settled,
		k.SettledCurrency, k.KeyTag, slices.Collect(maps.Keys(k.Cleared)), slices.Collect(maps.Keys(k.Is)), slices.Collect(maps.Keys(k.Unpriced)))...)
	for _, row := range k.States {
		c.oneOf("state", string(row.State), string(receipt.Succeeded), string(receipt.Pending), string(receipt.Failed))
		c.sources(slices.Collect(maps.Keys(row.When))...)
	}
	for _, prefix := range k.Prefixes {
		for otherName, other := range r.Kinds {
			c.need(prefix != "" && (other == k || !other.names(prefix)), "the prefix %.20q also fits the kind %s", prefix, otherName)
		}
	}
}

// sources returns all that the route reads of a request.
func (rt *Route) sources() List {
	return slices.Concat(slices.Sorted(maps.Keys(rt.When)), slices.Sorted(maps.Keys(rt.PaysWhen)), rt.Refused, rt.Object, rt.Prepaid, rt.Amount, rt.Plus, rt.Default, rt.Less,
		rt.Quantity, rt.Currency, rt.Payer, rt.Payee, rt.Parties, rt.ID, rt.PaidAs)
}

func (r *Rail) checkRoute(c *checker, i int) {
	rt := r.Routes[i]
	rt.Mode = cmp.Or(rt.Mode, Guard)
	c.oneOf("mode", string(rt.Mode), string(Guard), string(Pass), string(refuse))
	c.need(len(rt.Match) > 0 && !slices.Contains(rt.Match, ""), "it needs a match")
	c.form(patternForm, `a pattern such as "POST /v1/charges/{id}/refunds"`, rt.Match...)
	c.form(nameForm, "a name of lower-case letters, digits, - and _", rt.Operation, rt.Case)
	c.form(bodyForm, "the path of a parameter", slices.Concat(rt.Text, rt.Refused, rt.Only)...)
	c.sources(rt.sources()...)
	c.need(rt.Kind == "" || r.Kinds[rt.Kind] != nil, "there is no kind %.40q", rt.Kind)
	for _, earlier := range r.Routes[:i] {
		for _, pattern := range rt.Match {
			method, path, _ := strings.Cut(pattern, " ")
			_, hidden := earlier.matches(method, path)
			c.need(!hidden || len(earlier.When)+len(earlier.Only) > 0, "%s is never reached, because an earlier route matches it", pattern)
			c.need(!hidden || rt.Mode != Guard || earlier.Mode != Guard || earlier.Case != rt.Case, "%s needs a case, to tell it from an earlier route", pattern)
		}
	}
	for _, source := range rt.sources() {
		name, inPath := strings.CutPrefix(source, "path:")
		c.need(!inPath || slices.ContainsFunc(rt.Match, func(p string) bool { return strings.Contains(p, "{"+name+"}") }), "no pattern has {%s}", name)
		c.need(!strings.HasPrefix(source, "object:") || len(rt.Object) > 0 && rt.When[source] == nil, "%s needs an object, and cannot be in when", source)
	}
	if rt.Mode == Guard {
		r.checkGuard(c, rt)
	} else {
		c.need(len(rt.sources()) == len(rt.When)+len(rt.Refused) && !rt.Unpriced && rt.Tag == nil, "only a guarded route has money, parties or a tag")
	}
}

func (r *Rail) checkGuard(c *checker, rt *Route) {
	r.checkUnits(c, slices.Concat(rt.Amount, rt.Default))
	c.need(len(rt.Amount)+len(rt.Default) == 0 || len(rt.Currency) > 0, `an amount needs a currency; "=USD" is a fixed one`)
	c.need(len(rt.Amount)+len(rt.Default) > 0 || len(rt.Currency)+len(rt.Plus)+len(rt.Less)+len(rt.Prepaid) == 0, "it has a currency, but no amount")
	c.need(len(rt.Quantity) == 0 || len(rt.Amount) > 0 && len(rt.Plus)+len(rt.Default) == 0, "quantity needs an amount, and no plus or default_amount")
	c.need(!rt.SendAmount || len(rt.Amount) > 0 && inBody(rt.Amount[0]) && len(rt.Default) > 0, "send_amount needs an amount in the body, and a default_amount")
	c.need(len(rt.Object) > 0 || !rt.Changes && !rt.Reverses, "changes and reverses need an object")
	c.need(len(rt.Object) == 0 || rt.Kind != "" || len(rt.ObjectKinds) > 0, "an object needs a kind")
	c.need(!rt.Changes || rt.Kind != "" && !slices.ContainsFunc(rt.Object, func(s string) bool { return !strings.HasPrefix(s, "path:") }),
		"changes needs a kind, and the object in the path")
	for _, name := range rt.ObjectKinds {
		c.need(r.Kinds[name] != nil, "there is no kind %.40q", name)
	}
	for _, path := range slices.Concat(r.Text, r.Ignored, rt.Text) {
		counts := func(source string) bool {
			return source == path || strings.HasPrefix(source, path+".") || strings.HasPrefix(source, path+"[]")
		}
		c.need(!slices.ContainsFunc(slices.Concat(rt.Amount, rt.Plus, rt.Quantity, rt.Currency, rt.Payer, rt.Payee, rt.Parties), counts), "%s cannot be both money and free text", path)
	}
	if rt.Key != nil {
		r.checkKey(c, rt.Key)
	}
	checkReplies(c, rt.Replies)
	if rt.Tag == nil && rt.Kind != "" && !rt.Changes {
		rt.Tag = r.Tag
	} else if rt.Tag != nil && *rt.Tag == (Tag{}) {
		rt.Tag = nil // {} says that the route has none
	}
	if tag := rt.Tag; tag != nil {
		c.need(tag.Key != "", "a tag needs a place for the key")
		c.form(bodyForm, "the path of a parameter", tag.Key, tag.Ref)
		c.need(tag.Max >= keyLength || tag.Max == 0 && !tag.Shared, "a tag's max must be at least %d, and a shared tag needs one", keyLength)
		if k := r.Kinds[rt.Kind]; k != nil && !rt.Changes {
			if len(k.KeyTag) == 0 && !slices.Contains(k.keyTags, tag.Key) {
				k.keyTags = append(k.keyTags, tag.Key)
			}
			if tag.Ref != "" && !slices.Contains(k.refTags, tag.Ref) {
				k.refTags = append(k.refTags, tag.Ref)
			}
		}
	}
}
