package rail

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/text"
)

// formName allows a[b][0] and a last []. Servers disagree about any other bracket.
var formName = text.Pattern(`^[\w.-]+(\[[^\[\]]+\])*(\[\])?$`)

// readForm adds a form's parameters to a tree, where a[b]=1 is the member b of a.
func readForm(form string, tree members) error {
	for pair := range strings.SplitSeq(form, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch {
		case cmp.Or(err, valueErr) != nil || !utf8.ValidString(name) || !utf8.ValidString(value):
			return fmt.Errorf("the parameter %.60q is not percent-encoded UTF-8", rawName)
		case strings.Contains(pair, ";"):
			return fmt.Errorf("the parameter %.60q has a bare semicolon, which some servers take for &", name)
		case !formName().MatchString(name) || strings.Count(name, "[") >= maxDepth:
			return fmt.Errorf("%.60q is not a plain name for a parameter", name)
		case !addParameter(tree, strings.Split(strings.ReplaceAll(name, "]", ""), "["), value):
			return fmt.Errorf("the parameter %.60q is given twice", name)
		}
	}
	return nil
}

func addParameter(tree members, steps []string, value string) (added bool) {
	for _, step := range steps[:len(steps)-1] {
		if tree[step] == nil {
			tree[step] = members{}
		}
		var isObject bool
		if tree, isObject = tree[step].(members); !isObject {
			return false
		}
	}
	last := cmp.Or(steps[len(steps)-1], strconv.Itoa(len(tree)))
	if tree[last] != nil {
		return false
	}
	tree[last] = value
	return true
}

// writeForm is the reverse of readForm. What is sent is always written from the
// tree, so the provider gets nothing that we did not read.
func writeForm(tree members) string { return strings.Join(appendPairs(nil, "", tree), "&") }

func appendPairs(pairs []string, name string, value any) []string {
	m, isObject := value.(members)
	if !isObject {
		return append(pairs, name+"="+url.QueryEscape(textOf(value)))
	}
	// Shorter names go first, so that item 2 comes before item 10.
	for _, key := range slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) {
		inner := url.QueryEscape(key)
		if name != "" {
			inner = name + "[" + inner + "]"
		}
		pairs = appendPairs(pairs, inner, m[key])
	}
	return pairs
}

// asForm spells JSON as a form would: every value is text, and arrays are objects.
func asForm(value any) any {
	m := members{}
	switch v := value.(type) {
	case nil:
		return nil
	case members:
		m = v
	case []any:
		for i, item := range v {
			m[strconv.Itoa(i)] = item
		}
	default:
		return textOf(v)
	}
	for name, v := range m {
		if m[name] = asForm(v); m[name] == nil {
			delete(m, name)
		}
	}
	return m
}
