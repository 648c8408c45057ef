package rail

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// A source names where a value is: a dotted path in the body such as
// "items[].amount", where [] stands for every item, and [type=total] for those with
// that member; "header:NAME"; "path:NAME";
// "object:" and a path in the object that was read first; or "=" and the value itself.
// A [List] of sources gives the first that has a value.

type members = map[string]any

// A scope is all that sources can name.
type scope struct {
	body, object any
	header       http.Header
	path         map[string]string
}

// all returns every value of one source, with an empty string as no value.
func (s *scope) all(source string) (values []any) {
	place, name, _ := strings.Cut(source, ":")
	switch {
	case strings.HasPrefix(source, "="):
		values = []any{source[1:]}
	case place == "header":
		values = []any{s.header.Get(name)}
	case place == "path":
		values = []any{s.path[name]}
	case place == "object":
		values = walk(s.object, name)
	default:
		values = walk(s.body, source)
	}
	return slices.DeleteFunc(values, func(v any) bool { return v == nil || v == "" })
}

// texts returns the values of the first source that has any. An object stands for
// its id, since APIs give either for a reference; one with no id, for its JSON.
func (s *scope) texts(sources List) []string { return s.spelled(sources, textOf) }

// names is texts for ids and parties.
func (s *scope) names(sources List) []string { return s.spelled(sources, nameOf) }

func (s *scope) spelled(sources List, spell func(any) string) (texts []string) {
	for _, source := range sources {
		for _, v := range s.all(source) {
			texts = append(texts, spell(v))
		}
		if len(texts) > 0 {
			break
		}
	}
	return texts
}

func (s *scope) first(sources List) string {
	if texts := s.texts(sources); len(texts) > 0 {
		return texts[0]
	}
	return ""
}

func textOf(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case members:
		if id, ok := v["id"].(string); ok {
			return id
		}
	}
	return string(jsonval.Encode(value))
}

// inBody reports whether a source is a path in the body.
func inBody(source string) bool {
	return !strings.HasPrefix(source, "=") && !strings.Contains(source, ":")
}

func walk(tree any, path string) []any {
	nodes := []any{tree}
	for step := range strings.SplitSeq(path, ".") {
		name, filter, each := strings.Cut(strings.TrimSuffix(step, "]"), "[")
		var next []any
		for _, node := range nodes {
			if name != "" {
				node = child(node, name)
			}
			if filter != "" {
				next = append(next, itemsWith(node, filter)...)
			} else if each {
				next = append(next, itemsOf(node)...)
			} else if node != nil {
				next = append(next, node)
			}
		}
		nodes = next
	}
	return nodes
}

func child(node any, name string) any {
	if items, ok := node.([]any); ok {
		if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < len(items) {
			return items[i]
		}
	}
	m, _ := node.(members)
	return m[name]
}

// itemsOf takes a lone value for a list of one, and an object for a list of its
// members, which is how a form spells an array.
func itemsOf(node any) (items []any) {
	switch n := node.(type) {
	case nil:
		return nil
	case []any:
		return n
	case members:
		for _, name := range slices.Sorted(maps.Keys(n)) {
			items = append(items, n[name])
		}
		return items
	}
	return []any{node}
}

// itemsWith returns the items that fit a filter such as "type=total". It takes a
// lone object for a list of one.
func itemsWith(node any, filter string) []any {
	name, value, _ := strings.Cut(filter, "=")
	items, isList := node.([]any)
	if !isList {
		items = []any{node}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return child(item, name) != value })
}

// parents returns the objects that hold the last step of a path, and that step.
func parents(tree any, path string) (holders []members, name string) {
	nodes := []any{tree}
	if i := strings.LastIndexByte(path, '.'); i >= 0 {
		nodes, path = walk(tree, path[:i]), path[i+1:]
	}
	for _, node := range nodes {
		if m, ok := node.(members); ok {
			holders = append(holders, m)
		}
	}
	return holders, strings.TrimSuffix(path, "[]")
}

// has reports whether a path is present, even with an empty value.
func has(tree any, path string) bool {
	holders, name := parents(tree, path)
	return slices.ContainsFunc(holders, func(m members) bool { _, ok := m[name]; return ok })
}

// take removes what a path names, and returns it.
func take(tree any, path string) (taken []any) {
	holders, name := parents(tree, path)
	for _, m := range holders {
		if v, ok := m[name]; ok {
			taken = append(taken, v)
			delete(m, name)
		}
	}
	return taken
}

var errNoRoom = errors.New("it is not an object")

// put sets a path, and makes the objects on the way to it.
func put(node any, path string, value any) error {
	step, rest, deeper := strings.Cut(path, ".")
	name, each := strings.CutSuffix(step, "[]")
	m, isObject := node.(members)
	switch {
	case !deeper && isObject:
		m[name] = value
		return nil
	case isObject && !each && m[name] == nil:
		m[name] = members{}
	}
	targets := walk(node, step)
	if !deeper || len(targets) == 0 {
		return errNoRoom
	}
	for _, target := range targets {
		if err := put(target, rest, value); err != nil {
			return err
		}
	}
	return nil
}

func clone(tree any) any {
	switch t := tree.(type) {
	case members:
		m := make(members, len(t))
		for name, v := range t {
			m[name] = clone(v)
		}
		return m
	case []any:
		items := make([]any, len(t))
		for i, v := range t {
			items[i] = clone(v)
		}
		return items
	}
	return tree
}

// decode reads one JSON value, and keeps the digits of its numbers.
func decode(data []byte) (tree any, ok bool) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if d.Decode(&tree) != nil || len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return nil, false
	}
	return tree, true
}

// A When holds if each source has one of the values listed for it. Case is
// ignored. "" stands for no value, and a * at either end for any text. A pattern
// that starts with ! makes an exception to the others.
type When map[string]List

func (w When) holds(s *scope) bool {
	for source, allowed := range w {
		values := s.texts(List{source})
		if len(values) == 0 {
			values = []string{""}
		}
		if !slices.ContainsFunc(values, allowed.fits) {
			return false
		}
	}
	return true
}

// fits reports whether a value fits one of the patterns of a [When].
func (l List) fits(value string) bool {
	value = strings.ToLower(value)
	for _, pattern := range l {
		if exception, ok := strings.CutPrefix(pattern, "!"); ok && (List{exception}).fits(value) {
			return false
		}
	}
	return slices.ContainsFunc(l, func(pattern string) bool {
		core, anyStart := strings.CutPrefix(strings.ToLower(pattern), "*")
		core, anyEnd := strings.CutSuffix(core, "*")
		switch {
		case value == "":
			return pattern == ""
		case anyStart && anyEnd:
			return strings.Contains(value, core)
		case anyStart:
			return strings.HasSuffix(value, core)
		case anyEnd:
			return strings.HasPrefix(value, core)
		}
		return value == core
	})
}
