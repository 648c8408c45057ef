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

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
)

// Read fills the struct that v points to from a JSON object. Unlike encoding/json
// it matches names by exact case, and refuses broken Unicode and members that are
// null, repeated or unknown: a misspelled "id" would make another action. A
// json.RawMessage gets its value's text as it is, whatever that holds.
//
// The strict Unmarshal of json v2 cannot stand in. It reads null as absent, and it
// either refuses a result that repeats a name or accepts a request that does.
func Read(data []byte, v any) error { return read(data, v, false) }

// ReadKnown is Read that skips unknown and null members.
func ReadKnown(data []byte, v any) error { return read(data, v, true) }

func read(data []byte, v any, lenient bool) error {
	data, err := text.Decode(data)
	if err != nil {
		return BadRequest("%v", err)
	}
	d := decoders.Get().(*jsontext.Decoder)
	d.Reset(bytes.NewBuffer(data), permissive...)
	defer func() { d.Reset(new(bytes.Buffer)); decoders.Put(d) }()
	r := reader{d, data, lenient}
	err = r.value(reflect.ValueOf(v).Elem())
	switch whole := err == nil && len(bytes.TrimLeft(data[d.InputOffset():], " \t\r\n")) == 0; {
	case whole:
		return nil
	case !json.Valid(data):
		return BadRequest("%v", canon.Check(data, canon.MaxDepth))
	}
	return BadRequest("at $%v", err)
}

var (
	decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}
	// The reader refuses these itself, everywhere but inside a json.RawMessage.
	permissive = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// A reader's errors start with the rest of the path to the value.
type reader struct {
	*jsontext.Decoder
	data    []byte
	lenient bool
}

// raw takes the text of the next value, as a slice of the input.
func (r reader) raw() ([]byte, error) {
	value, err := r.ReadValue()
	end := int(r.InputOffset())
	return r.data[end-len(value) : end : end], err
}

func (r reader) text() (string, error) {
	raw, _ := r.raw()
	if !bytes.HasPrefix(raw, []byte(`"`)) {
		return "", fmt.Errorf(": must be a string, not %.20s", raw)
	}
	s, err := jsontext.AppendUnquote(make([]byte, 0, 128), raw)
	return string(s), must(err == nil, "has broken Unicode")
}

func (r reader) value(v reflect.Value) (err error) {
	switch to := v.Addr().Interface().(type) {
	case *json.RawMessage:
		*to, err = r.raw()
		return err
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
		word, _ := r.raw()
		v.SetBool(string(word) == "true")
		return must(v.Bool() || string(word) == "false", "must be true or false")
	case reflect.Int, reflect.Int64:
		digits, _ := r.raw()
		n, err := strconv.ParseInt(string(digits), 10, 64)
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

func (r reader) array(v reflect.Value) error {
	if opening, _ := r.ReadToken(); opening.Kind() != '[' {
		return errors.New(": must be an array")
	}
	for i := v.Len(); r.PeekKind() != ']'; i++ {
		if i == maxItems {
			return fmt.Errorf(": is past the limit of %d items", maxItems)
		}
		v.Grow(1)
		v.SetLen(i + 1)
		if err := r.value(v.Index(i)); err != nil {
			return fmt.Errorf("[%d]%w", i, err)
		}
	}
	_, err := r.ReadToken()
	return err
}

func (r reader) object(v reflect.Value) error {
	if opening, _ := r.ReadToken(); opening.Kind() != '{' {
		return errors.New(": must be an object")
	}
	fields, seen := fieldsOf(v.Type()), make([]bool, v.NumField())
	for r.PeekKind() != '}' {
		name, err := r.text()
		switch i, known := fields[name]; {
		case err != nil:
		case r.lenient && (!known || r.PeekKind() == 'n'):
			err = r.SkipValue()
		case !known:
			err = fmt.Errorf(": unknown member %.64q", name)
		case seen[i]:
			err = fmt.Errorf(".%s: duplicate member", name)
		default:
			if seen[i], err = true, r.value(v.Field(i)); err != nil {
				err = fmt.Errorf(".%s%w", name, err)
			}
		}
		if err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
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
