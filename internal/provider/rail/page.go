package rail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxPages bounds a listing whose pages never end.
const maxPages = 10_000

// Paging says how the provider's lists are cut into pages.
type Paging struct {
	// Items is the member that holds a page's objects. With none, the page is an array.
	Items string `json:"items"`
	// Sparse says that a page with no objects leaves that member out.
	Sparse bool `json:"sparse"`
	// More is a member that is true unless the page is the last, and Next one that
	// holds the cursor of the next page. With no Next, the cursor is the last id.
	// With neither, the list ends at an empty page.
	More string `json:"more"`
	Next string `json:"next"`
	// Cursor is the query parameter that takes the cursor.
	Cursor string `json:"cursor"`
	// TimeFormat is how {since} and {until} are written: "unix" or "rfc3339".
	TimeFormat string `json:"time_format"`
}

var errNoList = errors.New("its reply is not a page of a list")

// A Span is when objects were made. A zero Until is no end.
type Span struct{ Since, Until time.Time }

// Each calls visit with every object that the kind's List gives for a span. It
// returns nil only if it read the list to its end.
func (k *Kind) Each(ctx context.Context, get Getter, account string, span Span, values map[string]string, visit func(Object) error) error {
	if k.Across == "" {
		return k.each(ctx, get, account, span, values, visit)
	}
	lists := 0
	err := k.rail.Kinds[k.Across].each(ctx, get, account, Span{}, nil, func(o Object) error {
		lists++
		return k.each(ctx, get, account, span, with(values, k.Across, o.ID), visit)
	})
	if err == nil && lists == 0 {
		return fmt.Errorf("it shows no %s to look in", k.Across)
	}
	return err
}

func (k *Kind) each(ctx context.Context, get Getter, account string, span Span, values map[string]string, visit func(Object) error) error {
	p := &k.rail.Paging
	first, ok := fill(k.List, with(with(values, "since", p.spell(span.Since)), "until", p.spell(span.Until)))
	if !ok {
		return fmt.Errorf("its %s objects cannot be listed: %w", k.Name, errors.ErrUnsupported)
	}
	separator := "?"
	if strings.Contains(first, "?") {
		separator = "&"
	}
	target := first
	for range maxPages {
		cursor, err := k.page(ctx, get, account, target, visit)
		if err != nil || cursor == "" {
			return err
		}
		next := first + separator + p.Cursor + "=" + url.QueryEscape(cursor)
		if next == target {
			return errNoList
		}
		target = next
	}
	return fmt.Errorf("its list has more than %d pages", maxPages)
}

// Matching calls visit with the first page of what the kind's Search gives.
func (k *Kind) Matching(ctx context.Context, get Getter, account, query string, visit func(Object) error) error {
	target, _ := fill(k.Search, map[string]string{"query": query})
	_, err := k.page(ctx, get, account, target, visit)
	return err
}

// page checks a page's form, since a proxy's {} must not read as no payments.
func (k *Kind) page(ctx context.Context, get Getter, account, target string, visit func(Object) error) (cursor string, _ error) {
	tree, err := k.rail.getJSON(ctx, get, account, target)
	if err != nil {
		return "", err
	}
	p, holder := &k.rail.Paging, tree
	if name := cmp.Or(k.Items, p.Items); name != "" {
		holder = child(tree, name)
	}
	items, isList := holder.([]any)
	if m, isObject := tree.(members); !isList && (!p.Sparse || !isObject || len(m) > 0 && child(m, p.Next) == nil) {
		return "", errNoList
	}
	for _, item := range items {
		o, err := k.read(item)
		if err == nil {
			err = visit(o)
		}
		if cursor = o.ID; err != nil {
			return "", err
		}
	}
	if p.Next != "" {
		cursor = (&scope{body: tree}).first(List{p.Next})
	}
	switch more, told := child(tree, p.More).(bool); {
	case p.More == "":
		return cursor, nil
	case !told || more && cursor == "":
		return "", errNoList
	case !more:
		return "", nil
	}
	return cursor, nil
}

func (p *Paging) spell(t time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case p.TimeFormat == "unix":
		return strconv.FormatInt(t.Unix(), 10)
	}
	return t.UTC().Format(time.RFC3339)
}
