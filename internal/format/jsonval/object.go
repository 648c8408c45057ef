package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Object is a JSON object that keeps the order of its members and the text
// of their values, so that a change to one member leaves the rest as they came.
// Its methods never change it in place. A member of the wrong type reads as empty.
type Object []Member

// A Member is a name, unescaped, and its value as it was written.
type Member struct {
	Name  string
	Value json.RawMessage
}

// ParseObject refuses a name that comes twice: we might read one value, and
// another program the other. Nothing, or null, is an empty object. The values are
// slices of data.
func ParseObject(data []byte) (o Object, err error) {
	if Absent(data) {
		return nil, nil
	}
	if !json.Valid(data) || bytes.TrimSpace(data)[0] != '{' {
		return nil, errors.New("not a JSON object")
	}
	seen := map[string]bool{}
	for name, value := range Parts(data) {
		if seen[name] {
			return nil, fmt.Errorf("the member %.80q comes twice", name)
		}
		seen[name], o = true, append(o, Member{name, value})
	}
	return o, nil
}

// AsObject is ParseObject for a place where anything else counts as empty.
func AsObject(data []byte) Object {
	o, _ := ParseObject(data)
	return o
}

// Get returns a member's value, or nil if there is no such member.
func (o Object) Get(name string) json.RawMessage {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Has reports whether a member is there, and is not null.
func (o Object) Has(name string) bool { return !Absent(o.Get(name)) }

// Is reports whether a member's value is written as literal, such as "true".
func (o Object) Is(name, literal string) bool { return string(o.Get(name)) == literal }

// Child returns a member that is an object.
func (o Object) Child(name string) Object { return AsObject(o.Get(name)) }

// Text returns a member that is a string.
func (o Object) Text(name string) (s string) {
	_ = json.Unmarshal(o.Get(name), &s)
	return s
}

// List returns the items of a member that is an array.
func (o Object) List(name string) (items []json.RawMessage) {
	_ = json.Unmarshal(o.Get(name), &items)
	return items
}

// Need unmarshals each named member into its place, and refuses one that is absent.
func (o Object) Need(places map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(places)) {
		if !o.Has(name) {
			return fmt.Errorf("it has no %s", name)
		} else if err := json.Unmarshal(o.Get(name), places[name]); err != nil {
			return fmt.Errorf("its %s: %w", name, err)
		}
	}
	return nil
}

// Exact refuses a member that is one of names in another letter case, which
// some programs would take for it.
func (o Object) Exact(names ...string) error {
	for _, m := range o {
		for _, name := range names {
			if m.Name != name && strings.EqualFold(m.Name, name) {
				return fmt.Errorf("the member %.80q must be spelled %q", m.Name, name)
			}
		}
	}
	return nil
}

// Find returns the value at a path of names joined by dots, or nil. It applies
// Exact at each step.
func (o Object) Find(path string) (json.RawMessage, error) {
	name, rest, deeper := strings.Cut(path, ".")
	if err := o.Exact(name); err != nil || !deeper {
		return o.Get(name), err
	}
	inner, err := ParseObject(o.Get(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return inner.Find(rest)
}

// With returns the object with a member set to what Encode makes of value.
func (o Object) With(name string, value any) Object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name }); i >= 0 {
		o[i].Value = Encode(value)
		return o
	}
	return append(o, Member{name, Encode(value)})
}

// Without returns the object less the named members.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}

// Only returns the object with just the named members.
func (o Object) Only(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return !slices.Contains(names, m.Name) })
}

// Put is With for a path.
func (o Object) Put(path string, value any) Object {
	if name, rest, deeper := strings.Cut(path, "."); deeper {
		return o.With(name, o.Child(name).Put(rest, value))
	}
	return o.With(path, value)
}

// Drop is Without for a path. An object that is left empty goes too, so that
// the result is the same whether or not the member was there.
func (o Object) Drop(path string) Object {
	name, rest, deeper := strings.Cut(path, ".")
	if deeper {
		if inner := o.Child(name).Drop(rest); len(inner) > 0 {
			return o.With(name, inner)
		}
	}
	return o.Without(name)
}

// MarshalJSON writes the members in their order.
func (o Object) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, Encode(m.Name)...), ':'), m.Value...)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON is ParseObject on a copy of data.
func (o *Object) UnmarshalJSON(data []byte) (err error) {
	*o, err = ParseObject(bytes.Clone(data))
	return err
}
