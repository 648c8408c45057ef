package rail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Kind says how to find and read one type of the provider's objects.
type Kind struct {
	Name  string `json:"-"`
	About string `json:"about"`
	// Prefixes are how its ids start.
	Prefixes List `json:"prefixes"`
	// Is tells a reply of this kind from others where ids have no prefix.
	Is When `json:"is"`
	// Get reads one by {id}, and Find by the idempotency {key}. List reads those made
	// from {since} to {until}, and Search those that fit a {query}.
	Get    string `json:"get"`
	Find   string `json:"find"`
	List   string `json:"list"`
	Search string `json:"search"`
	// Across names another kind. List is then read once for each of that kind's objects.
	Across string `json:"across"`
	// Under is the member that holds the object in a reply, and Items the one that
	// holds the objects in a list, in place of the rail's.
	Under string `json:"under"`
	Items string `json:"items"`
	// Rare kinds are listed only for an action that names them, or is found nowhere else.
	Rare bool `json:"rare"`
	// Optional says that an account can lack the kind altogether, which a 404 for its list shows.
	Optional bool `json:"optional"`

	ID List `json:"id"`
	// Alias is another id of the same payment. Parent is the id of the object that
	// this one is part of, as a charge is of its PaymentIntent.
	Alias  List `json:"alias"`
	Parent List `json:"parent"`
	Status List `json:"status"`
	// States say what the status means. An object that fits no row is pending.
	States []State `json:"states"`
	// Ended are the statuses of one that was made, and has since been cancelled or has lapsed.
	Ended List `json:"ended"`

	Amount   List `json:"amount"`
	Currency List `json:"currency"`
	Payee    List `json:"payee"`
	Time     List `json:"time"`
	Refunded List `json:"refunded"`
	// Fee and Settled are in SettledCurrency, by default the object's own.
	Fee             List `json:"fee"`
	Settled         List `json:"settled"`
	SettledCurrency List `json:"settled_currency"`
	Cleared         When `json:"cleared"`
	// Unpriced picks out the objects that show an effect, but have no amount to compare.
	Unpriced When `json:"unpriced"`

	// KeyTag is where an object shows its tag, if not where a request has it.
	KeyTag List `json:"tag"`

	rail *Rail
	// keyTags and refTags are where the routes that make this kind put their tags.
	keyTags, refTags List
}

// A State is one row of a kind's table of statuses.
type State struct {
	When When `json:"when"`
	// State is "succeeded", "pending" or "failed". Status, if set, replaces the provider's word.
	State  receipt.Status `json:"state"`
	Status string         `json:"status"`
}

// An Object is one of the provider's objects. Its amounts are in ISO 4217 minor units.
type Object struct {
	Kind              *Kind
	ID, Alias, Parent string
	State             receipt.Status
	Status            string
	receipt.Confirmed
	Refunded string
	Cleared  bool
	Unpriced bool
	// Ref and Key are its tags.
	Ref, Key string

	tree any
}

// Text returns the value at a dotted path, or "".
func (o *Object) Text(path string) string { return (&scope{body: o.tree}).first(List{path}) }

// SortedKinds returns the kinds in order of name.
func (r *Rail) SortedKinds() []*Kind {
	return slices.SortedFunc(maps.Values(r.Kinds), func(a, b *Kind) int { return cmp.Compare(a.Name, b.Name) })
}

// KindOf returns the kind that an id belongs to by its prefix, or nil.
func (r *Rail) KindOf(id string) *Kind {
	for _, k := range r.Kinds {
		if k.names(id) {
			return k
		}
	}
	return nil
}

func (k *Kind) names(id string) bool {
	return slices.ContainsFunc(k.Prefixes, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
}

// Tagged reports whether objects of this kind can bear a tag.
func (k *Kind) Tagged() bool { return len(k.keyTags) > 0 }

// Parameter returns the {name} in the path of the kind's list, if that is under
// another object, as a transfer's reversals are.
func (k *Kind) Parameter() string {
	path, _, _ := strings.Cut(k.List, "?")
	return strings.Trim(placeholder().FindString(path), "{}")
}

func (k *Kind) unwrap(tree any) any {
	if k.Under == "" {
		return tree
	}
	if nodes := walk(tree, k.Under); len(nodes) > 0 {
		return nodes[0]
	}
	return nil
}

func (k *Kind) read(tree any) (Object, error) {
	s := &scope{body: tree}
	o := Object{Kind: k, tree: tree, ID: s.first(k.ID), Alias: s.first(k.Alias), Parent: s.first(k.Parent),
		State: receipt.Pending, Status: clip(s.first(k.Status), 100), Ref: s.first(k.refTags), Cleared: k.Cleared != nil && k.Cleared.holds(s)}
	if o.ID == "" || len(o.ID) > maxIDText {
		return o, fmt.Errorf("its %s has no id", k.Name)
	}
	o.Unpriced = k.Unpriced != nil && k.Unpriced.holds(s)
	if words := strings.Fields(s.first(k.keyTags)); len(words) > 0 {
		o.Key = words[len(words)-1]
	}
	if i := slices.IndexFunc(k.States, func(row State) bool { return row.When.holds(s) }); i >= 0 {
		o.State, o.Status = k.States[i].State, cmp.Or(k.States[i].Status, o.Status)
	}
	o.Currency, o.Payee, o.Time = strings.ToUpper(s.first(k.Currency)), partyName(s.texts(k.Payee)), readTime(s.first(k.Time))
	o.Amount = k.minor(s.texts(k.Amount), o.Currency)
	if o.Refunded = k.minor(s.texts(k.Refunded), o.Currency); o.Refunded == "0" {
		o.Refunded = ""
	}
	settled := cmp.Or(strings.ToUpper(s.first(k.SettledCurrency)), o.Currency)
	if o.Fee = k.minor(s.texts(k.Fee), settled); settled != o.Currency {
		o.ConvertedAmount, o.ConvertedCurrency = k.minor([]string{strings.TrimPrefix(s.first(k.Settled), "-")}, settled), settled
	}
	if o.Amount == "" {
		o.Currency = ""
	}
	return o, nil
}

// minor returns "" for amounts that are absent, or no whole number of minor units.
func (k *Kind) minor(amounts []string, currency string) string {
	total, err := k.rail.sum(amounts, currency)
	if err != nil || len(amounts) == 0 || currency == "" {
		return ""
	}
	return total.String()
}

// readTime reads Unix seconds or RFC 3339, to the millisecond that receipts keep.
func readTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	if seconds, err := strconv.ParseUint(text, 10, 36); err == nil && seconds > 0 {
		t = time.Unix(int64(seconds), 0)
	}
	return t.UTC().Truncate(time.Millisecond)
}

// Through reads the object as the effect of a request on a route; the route may be nil. An object
// that does not show the route's change has the state failed.
func (o Object) Through(rt *Route) Object {
	if rt == nil {
		return o
	}
	own := o.State
	switch {
	case rt.Done.fits(o.Status):
		o.State = receipt.Succeeded
	case rt.Undone.fits(o.Status):
		o.State = receipt.Failed
	case rt.Changes && len(rt.Done) > 0:
		o.State = receipt.Pending
	case rt.Changes && len(rt.Undone) == 0 && rt.Tag != nil:
		o.State = receipt.Succeeded // the tag alone shows the change
	}
	// The object's figures are this request's only if the request paid it, once and for all.
	if own != receipt.Succeeded || rt.AmountMayChange || !rt.Priced() {
		o.Confirmed, o.Refunded, o.Cleared = receipt.Confirmed{}, "", false
	}
	return o
}

// Ended returns the status in a reply, which may be nil, if it shows that the object which
// such a request makes has ended.
func (q *Request) Ended(reply *Reply) string {
	if reply == nil || q.route == nil || q.route.Changes {
		return ""
	}
	if k := q.rail.Kinds[q.route.Kind]; k != nil {
		if o, err := k.read(k.unwrap(reply.scope().body)); err == nil && k.Ended.fits(o.Status) {
			return o.Status
		}
	}
	return ""
}

var placeholder = text.Pattern(`\{\w+\}`)

// fill puts values in a template of a path and a query. A parameter whose value is
// absent is left out; it is not ok if one in the path is.
func fill(template string, values map[string]string) (target string, ok bool) {
	expand := func(part string, escape func(string) string) (string, bool) {
		whole := true
		part = placeholder().ReplaceAllStringFunc(part, func(name string) string {
			value := values[strings.Trim(name, "{}")]
			whole = whole && strings.Trim(value, ".") != ""
			return escape(value)
		})
		return part, whole
	}
	path, query, _ := strings.Cut(template, "?")
	target, ok = expand(path, url.PathEscape)
	separator := "?"
	for pair := range strings.SplitSeq(query, "&") {
		if pair, whole := expand(pair, url.QueryEscape); whole && pair != "" {
			target, separator = target+separator+pair, "&"
		}
	}
	return target, ok && template != ""
}

// Retrieve reads an object by its id. values fill any other names in the kind's path.
// The error is [errors.ErrUnsupported] if they do not, or if the kind has no Get.
func (k *Kind) Retrieve(ctx context.Context, get Getter, account, id string, values map[string]string) (Object, error) {
	o, err := k.one(ctx, get, account, k.Get, with(values, "id", id))
	if err == nil && o.ID != id {
		return Object{}, fmt.Errorf("asked for %s, it gave %.80q", id, o.ID)
	}
	return o, err
}

// ByKey reads the object that was made under an idempotency key.
func (k *Kind) ByKey(ctx context.Context, get Getter, account, key string) (Object, error) {
	return k.one(ctx, get, account, k.Find, map[string]string{"key": key})
}

func (k *Kind) one(ctx context.Context, get Getter, account, template string, values map[string]string) (Object, error) {
	target, ok := fill(template, values)
	if !ok {
		return Object{}, fmt.Errorf("its %s cannot be read by itself: %w", k.Name, errors.ErrUnsupported)
	}
	tree, err := k.rail.getJSON(ctx, get, account, target)
	if err != nil {
		return Object{}, err
	}
	return k.read(k.unwrap(tree))
}

func (r *Rail) getJSON(ctx context.Context, get Getter, account, target string) (any, error) {
	reply, err := get(ctx, account, target)
	if err != nil {
		return nil, err
	} else if !reply.ok() {
		return nil, r.replyError(reply)
	}
	tree, ok := decode(reply.Body)
	if !ok {
		return nil, errors.New("its reply is not JSON")
	}
	return tree, nil
}

func with(values map[string]string, name, value string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, values)
	all[name] = value
	return all
}
