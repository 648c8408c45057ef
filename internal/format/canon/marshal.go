package canon

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"
)

// JSON returns a json.RawMessage as it is, and marshals any other Go value. It
// refuses a value of which encoding/json would lose a part in silence, because two
// actions would then share a digest.
func JSON(v any) ([]byte, error) {
	if raw, ok := v.(json.RawMessage); ok {
		return raw, nil
	}
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	if err := (inspector{replaced: hasReplacement(data)}).value(reflect.ValueOf(v)); err != nil {
		return nil, fmt.Errorf("at $%.1000w", err)
	}
	return data, nil
}

// hasReplacement reports whether JSON text holds U+FFFD, which Marshal writes for
// each byte that is not UTF-8. Which spelling it uses depends on the build.
func hasReplacement(data []byte) bool {
	return bytes.Contains(data, []byte(`\ufffd`)) || bytes.Contains(data, []byte("\ufffd"))
}

var errNotUTF8 = errors.New(": broken Unicode (a string is not UTF-8); pass binary data as []byte")

// An inspector follows Marshal through a value. Its errors start with the rest of the
// path, in which a struct's fields have their Go names.
type inspector struct {
	replaced bool // the output holds U+FFFD, so some string may be broken
	depth    int
}

func (in inspector) value(v reflect.Value) error {
	if !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return nil
	}
	if in.depth++; in.depth > 4*MaxDepth { // it also ends a cycle in a field that Marshal passed over
		return fmt.Errorf(": %w: the limit is %d levels", ErrTooDeep, MaxDepth)
	}
	if m := marshaler(v); m != nil {
		return in.marshaled(reflect.Indirect(v), m)
	}
	switch v.Kind() {
	case reflect.String:
		if in.replaced && !utf8.ValidString(v.String()) {
			return errNotUTF8
		}
	case reflect.Pointer, reflect.Interface:
		return in.value(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			if err := in.value(v.Index(i)); err != nil {
				return fmt.Errorf("[%d]%w", i, err)
			}
		}
	case reflect.Map:
		for key, member := range v.Seq2() {
			if in.replaced && holdsBrokenText(key, map[uintptr]bool{}) {
				return errNotUTF8
			} else if err := in.value(member); err != nil {
				return fmt.Errorf("[%.64q]%w", fmt.Sprint(key), err)
			}
		}
	case reflect.Struct:
		written, hidden, err := in.fields(v, nil)
		if err == nil && hidden && !written {
			err = fmt.Errorf(": %s has no exported field, so all its values would be one action; export the fields, or pass a value that has MarshalJSON", v.Type())
		}
		return err
	}
	return nil
}

// fields reports whether a struct has a field that Marshal writes, and one with a
// value that it cannot see. A field tagged "-" is left out on purpose. outer lists
// the structs that embed this one.
func (in inspector) fields(v reflect.Value, outer []reflect.Type) (written, hidden bool, err error) {
	for f, field := range v.Fields() {
		switch tag, inner := f.Tag.Get("json"), reflect.Indirect(field); {
		case tag == "-":
		case f.Anonymous && inner.Kind() == reflect.Struct && (tag == "" || !f.IsExported()):
			if !slices.Contains(outer, inner.Type()) {
				w, h, innerErr := in.fields(inner, append(outer, v.Type()))
				written, hidden, err = written || w, hidden || h, innerErr
			}
		case !f.IsExported():
			hidden = hidden || !field.IsZero()
		default:
			written, err = true, in.value(field)
		}
		if err != nil {
			return false, false, fmt.Errorf(".%s%w", f.Name, err)
		}
	}
	return written, hidden, nil
}

// marshaler returns v, or its address, if Marshal would leave v to a method.
func marshaler(v reflect.Value) any {
	if v.CanAddr() && v.Kind() != reflect.Pointer {
		v = v.Addr()
	}
	if v.Kind() == reflect.Interface || !v.CanInterface() || v.NumMethod() == 0 {
		return nil
	}
	switch m := v.Interface(); m.(type) {
	case json.Marshaler, encoding.TextMarshaler:
		return m
	}
	return nil
}

// marshaled inspects a value v whose JSON comes from a method of m.
func (in inspector) marshaled(v reflect.Value, m any) error {
	written := func(m any) []byte {
		data, _ := json.Marshal(m) // it has succeeded once
		return data
	}
	if in.replaced && hasReplacement(written(m)) && holdsBrokenText(v, map[uintptr]bool{}) {
		return errNotUTF8
	}
	if v.Kind() != reflect.Struct {
		return nil
	}
	// A struct that embeds a time.Time, say, inherits its method and loses every other field.
	var embedded any
	var other string
	for f, field := range v.Fields() {
		if m := marshaler(field); f.Anonymous && m != nil {
			embedded = m
		} else if f.IsExported() && f.Tag.Get("json") != "-" && !field.IsZero() {
			other = f.Name
		}
	}
	if embedded != nil && other != "" && bytes.Equal(written(embedded), written(m)) {
		return fmt.Errorf(": %s is written as its embedded %T alone, so %s would be lost; give that field a name", v.Type(), embedded, other)
	}
	return nil
}

// holdsBrokenText looks at every string that a method could have written, exported or not.
func holdsBrokenText(v reflect.Value, seen map[uintptr]bool) bool {
	var parts []reflect.Value
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return !utf8.ValidString(v.String())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return !utf8.Valid(v.Bytes())
	case kind == reflect.Pointer, kind == reflect.Map, kind == reflect.Slice:
		if seen[v.Pointer()] {
			return false
		}
		seen[v.Pointer()] = true
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		parts = append(parts, v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			parts = append(parts, field)
		}
	case reflect.Map, reflect.Slice, reflect.Array:
		for key, member := range v.Seq2() {
			parts = append(parts, key, member)
		}
	}
	return slices.ContainsFunc(parts, func(part reflect.Value) bool { return holdsBrokenText(part, seen) })
}
