package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
)

// Read fills the struct that v points to from a JSON object. Unlike encoding/json
// it matches names by exact case, and refuses broken Unicode and members that are
// null, repeated or unknown: a misspelled "id" would make another action. A
// json.RawMessage gets its value's text as it is, whatever that holds.
func Read(data []byte, v any) error { return read(data, v, false) }

// ReadKnown is Read that skips unknown and null members.
func ReadKnown(data []byte, v any) error { return read(data, v, true) }

func read(data []byte, v any, lenient bool) error {
	data, err := text.Decode(data)
	if err != nil {
		return BadRequest("%v", err)
	}
	if !json.Valid(data) {
		return BadRequest("%v", canon.Check(data, canon.MaxDepth))
	}
	r := reader{data, lenient}
	if err := r.value(reflect.ValueOf(v).Elem()); err != nil {
		return BadRequest("at $%v", err)
	}
	return nil
}

// A reader walks JSON that is known to be valid. Its errors start with the rest
// of the path.
type reader struct {
	rest    []byte
	lenient bool
}

// peek skips to the next value or closing bracket, and returns its first byte.
func (r *reader) peek() byte {
	for r.rest[0] <= ' ' || r.rest[0] == ',' || r.rest[0] == ':' {
		r.rest = r.rest[1:]
	}
	return r.rest[0]
}

// raw takes the text of the next value.
func (r *reader) raw() []byte {
	first, end := r.peek(), 0
	if first != '"' && first != '{' && first != '[' {
		if end = bytes.IndexAny(r.rest, ",]} \t\r\n"); end < 0 {
			end = len(r.rest)
		}
	}
	for depth := 0; end == 0 || depth > 0; end++ {
		switch r.rest[end] {
		case '"':
			for end++; r.rest[end] != '"'; end++ {
				if r.rest[end] == '\\' {
					end++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	value := r.rest[:end:end]
	r.rest = r.rest[end:]
	return value
}

func (r *reader) text() (s string, err error) {
	raw := r.raw()
	switch {
	case raw[0] != '"':
		return "", fmt.Errorf(": must be a string, not %.20s", raw)
	case bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw):
		return string(raw[1 : len(raw)-1]), nil
	case canon.Check(raw, 1) != nil:
		return "", errors.New(": has broken Unicode")
	}
	return s, json.Unmarshal(raw, &s)
}

func (r *reader) value(v reflect.Value) error {
	switch to := v.Addr().Interface().(type) {
	case *json.RawMessage:
		*to = r.raw()
		return nil
	case *[]byte:
		s, err := r.text()
		if err == nil {
			*to, err = base64.StdEncoding.DecodeString(s)
		}
		return must(err == nil, "must be a string in standard base64")
	case *time.Time:
		s, _ := r.text()
		t, err := time.Parse(time.RFC3339, s)
		*to = t.UTC()
		return must(err == nil, "must be a time such as 2026-05-23T00:00:00Z")
	}
	switch v.Kind() {
	case reflect.String:
		s, err := r.text()
		v.SetString(s)
		return err
	case reflect.Bool:
		word := string(r.raw())
		v.SetBool(word == "true")
		return must(word == "true" || word == "false", "must be true or false")
	case reflect.Int, reflect.Int64:
		n, err := strconv.ParseInt(string(r.raw()), 10, 64)
		v.SetInt(n)
		return must(err == nil && n >= 0 && n <= canon.MaxInt, "must be a whole number from 0 to 2^53-1")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return r.value(v.Elem())
	case reflect.Slice:
		return r.array(v)
	}
	return r.object(v)
}

func must(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(": " + problem)
}

// maxItems is more than fit in a receipt. It keeps memory in step with the input.
const maxItems = 1 << 15

func (r *reader) array(v reflect.Value) error {
	if r.peek() != '[' {
		return errors.New(": must be an array")
	}
	for r.rest = r.rest[1:]; r.peek() != ']'; {
		i := v.Len()
		if i == maxItems {
			return fmt.Errorf(": is past the limit of %d items", maxItems)
		}
		v.Grow(1)
		v.SetLen(i + 1)
		if err := r.value(v.Index(i)); err != nil {
			return fmt.Errorf("[%d]%w", i, err)
		}
	}
	r.rest = r.rest[1:]
	return nil
}

func (r *reader) object(v reflect.Value) error {
	if r.peek() != '{' {
		return errors.New(": must be an object")
	}
	fields, seen := fieldsOf(v.Type()), make([]bool, v.NumField())
	for r.rest = r.rest[1:]; r.peek() != '}'; {
		name, err := r.text()
		switch i, known := fields[name]; {
		case err != nil:
			return err
		case r.lenient && (!known || r.peek() == 'n'):
			r.raw()
		case !known:
			return fmt.Errorf(": unknown member %.64q", name)
		case seen[i]:
			return fmt.Errorf(".%s: duplicate member", name)
		default:
			seen[i] = true
			if err := r.value(v.Field(i)); err != nil {
				return fmt.Errorf(".%s%w", name, err)
			}
		}
	}
	r.rest = r.rest[1:]
	return nil
}

var plans sync.Map // reflect.Type to its fields, by the name in their json tag

func fieldsOf(t reflect.Type) map[string]int {
	if plan, ok := plans.Load(t); ok {
		return plan.(map[string]int)
	}
	plan := map[string]int{}
	for i := range t.NumField() {
		if name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); name != "" && name != "-" {
			plan[name] = i
		}
	}
	plans.Store(t, plan)
	return plan
}
