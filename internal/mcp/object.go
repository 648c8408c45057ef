package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/body"
)

// An object is a JSON object that keeps the order of its members and the text
// of their values, so that a change to one member leaves the rest as they came.
// Its methods never change it in place.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

// parseObject refuses a name that comes twice: we might read one value, and the
// server the other. Nothing, or null, is an empty object.
func parseObject(data json.RawMessage) (o object, err error) {
	if absent(data) {
		return nil, nil
	}
	dec, seen := json.NewDecoder(bytes.NewReader(data)), map[string]bool{}
	if first, _ := dec.Token(); first != json.Delim('{') || !json.Valid(data) {
		return nil, errors.New("not a JSON object")
	}
	for dec.More() {
		token, err := dec.Token()
		if err != nil {
			return nil, err
		}
		var m member
		if m.name, _ = token.(string); seen[m.name] {
			return nil, fmt.Errorf("the member %.80q comes twice", m.name)
		}
		if err := dec.Decode(&m.value); err != nil {
			return nil, err
		}
		seen[m.name], o = true, append(o, m)
	}
	return o, nil
}

// asObject is parseObject for a place where anything else counts as empty.
func asObject(data json.RawMessage) object {
	o, _ := parseObject(data)
	return o
}

func absent(data json.RawMessage) bool { return len(data) == 0 || string(data) == "null" }

func (o object) get(name string) json.RawMessage {
	for _, m := range o {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (o object) child(name string) object  { return asObject(o.get(name)) }
func (o object) has(name string) bool      { return !absent(o.get(name)) }
func (o object) is(name, text string) bool { return string(o.get(name)) == text }

func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o.get(name), &s)
	return s
}

func (o object) list(name string) (items []json.RawMessage) {
	_ = json.Unmarshal(o.get(name), &items)
	return items
}

// exact refuses a member that is one of names in another letter case, which
// some servers would take for it.
func (o object) exact(names ...string) error {
	for _, m := range o {
		for _, name := range names {
			if m.name != name && strings.EqualFold(m.name, name) {
				return fmt.Errorf("the member %.80q must be spelled %q", m.name, name)
			}
		}
	}
	return nil
}

// find returns the value at a path of names joined by dots, or nil.
func (o object) find(path string) (json.RawMessage, error) {
	name, rest, deeper := strings.Cut(path, ".")
	if err := o.exact(name); err != nil || !deeper {
		return o.get(name), err
	}
	inner, err := parseObject(o.get(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return inner.find(rest)
}

func (o object) with(name string, value any) object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		o[i].value = encode(value)
		return o
	}
	return append(o, member{name, encode(value)})
}

func (o object) without(name string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return m.name == name })
}

// put is with for a path.
func (o object) put(path string, value any) object {
	if name, rest, deeper := strings.Cut(path, "."); deeper {
		return o.with(name, o.child(name).put(rest, value))
	}
	return o.with(path, value)
}

// drop is without for a path. An object that is left empty goes too, so that a
// call is the same with and without the member.
func (o object) drop(path string) object {
	name, rest, deeper := strings.Cut(path, ".")
	if deeper {
		if inner := o.child(name).drop(rest); len(inner) > 0 {
			return o.with(name, inner)
		}
	}
	return o.without(name)
}

func (o object) withMeta(name string, value any) object {
	return o.with("_meta", o.child("_meta").with(name, value))
}

func (o object) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, encode(m.name)...), ':'), m.value...)
	}
	return append(out, '}'), nil
}

// encode takes only values that are known to have a JSON form.
func encode(value any) json.RawMessage {
	data, err := body.Marshal(value)
	if err != nil {
		panic(err)
	}
	return bytes.TrimSpace(data)
}

// scalar returns a string's text, or a number as it was written.
func scalar(value json.RawMessage) (s string, ok bool) {
	if absent(value) || value[0] == '{' || value[0] == '[' {
		return "", false
	}
	if json.Unmarshal(value, &s) != nil {
		s = string(value)
	}
	return s, s != ""
}
