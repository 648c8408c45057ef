package rail

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A List is written as one string or as an array of them.
type List []string

// UnmarshalJSON takes either form.
func (l *List) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		*l = List{""}
		return json.Unmarshal(data, &(*l)[0])
	}
	if json.Unmarshal(data, (*[]string)(l)) != nil {
		return fmt.Errorf("%.40s is no string or array of strings", data)
	}
	return nil
}

// A Duration is written as "90s", "6h" or "30d".
type Duration time.Duration

// UnmarshalText takes up to ten years.
func (d *Duration) UnmarshalText(written []byte) error {
	span, err := text.ParseSpan(string(written))
	if err != nil || span < 0 || span > 3660*24*time.Hour {
		return fmt.Errorf("%.40q is no time such as 15m, 6h or 30d", written)
	}
	*d = Duration(span)
	return nil
}

// conforms checks a decoded file against the type that into points to. It is
// stricter than encoding/json, which ignores case and takes null for anything,
// and its errors name the place.
func conforms(tree, into any) error { return conform(tree, reflect.TypeOf(into), "the rail") }

func conform(value any, t reflect.Type, place string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	members, isObject := value.(map[string]any)
	items, isArray := value.([]any)
	switch {
	case t.Kind() == reflect.Interface:
	case value == nil:
		return fmt.Errorf("%s is null; leave it out", place)
	case isArray && t.Kind() == reflect.Slice:
		for i, item := range items {
			if err := conform(item, t.Elem(), fmt.Sprintf("%s[%d]", place, i)); err != nil {
				return err
			}
		}
	case isObject && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		for _, name := range slices.Sorted(maps.Keys(members)) {
			member, known := memberType(t, name)
			if !known {
				return fmt.Errorf("%s has the member %.40q, which the format does not know", place, name)
			}
			if err := conform(members[name], member, strings.TrimPrefix(place+"."+name, "the rail.")); err != nil {
				return err
			}
		}
	default:
		data, _ := json.Marshal(value) // it was decoded from JSON
		if json.Unmarshal(data, reflect.New(t).Interface()) != nil {
			return fmt.Errorf("%s must be %s, not %.40s", place, describeType(t), data)
		}
	}
	return nil
}

func memberType(t reflect.Type, name string) (_ reflect.Type, known bool) {
	if t.Kind() == reflect.Map {
		return t.Elem(), true
	}
	for field := range t.Fields() {
		if field.IsExported() && field.Tag.Get("json") == name {
			return field.Type, true
		}
	}
	return nil, false
}

func describeType(t reflect.Type) string {
	if t == reflect.TypeFor[List]() {
		return "a string or an array of strings"
	}
	return map[reflect.Kind]string{reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number",
		reflect.Int64: `a time such as "15m", "6h" or "30d"`, reflect.Slice: "an array", reflect.Map: "an object", reflect.Struct: "an object"}[t.Kind()]
}
