package canon

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/mirror"
)

// Exact fills the zero value that v points to, if data is byte for byte what
// Append would write for it. It is safe on any input. When it reports false, v
// is half filled.
func Exact(data []byte, v any) bool {
	d := decoder{rest: string(data), version: math.MaxInt}
	return d.fill(v, true) == nil && d.rest == ""
}

// Decode fills the zero value that v points to from the output of Transform.
// Unlike encoding/json it matches names by exact case, and refuses null, a
// missing member and an optional member that is empty. It skips unknown members.
func Decode(canonical []byte, v any) error { return DecodeVersion(canonical, v, math.MaxInt) }

// DecodeVersion is Decode that takes the members of later versions for unknown ones.
func DecodeVersion(canonical []byte, v any, version int) error {
	d := decoder{rest: string(canonical), version: version}
	return d.fill(v, false)
}

type decoder struct {
	rest    string
	version int
}

func (d *decoder) take(prefix string) bool {
	if len(d.rest) < len(prefix) || d.rest[:len(prefix)] != prefix {
		return false
	}
	d.rest = d.rest[len(prefix):]
	return true
}

func (d *decoder) fill(v any, closed bool) error {
	value, fields := open(v)
	defer value.Release()
	defer value.CopyTo(v)
	return d.value(value, fields, closed)
}

func (d *decoder) value(v *mirror.Value, fields []field, closed bool) (err error) {
	var ok bool
	switch p := v.Ptr.(type) {
	case *string:
		*p, ok = d.text()
		return must(ok, "must be a string")
	case *int, *int64:
		n, ok := d.integer()
		v.SetInt(n)
		return must(ok, "must be a whole number from 0 to 2^53-1")
	case *bool:
		*p = d.take("true")
		return must(*p || d.take("false"), "must be true or false")
	case *time.Time:
		s, _ := d.text()
		*p, ok = ParseTime(s)
		return must(ok, "must be a time such as 2026-05-23T00:00:00.000Z")
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Fill(func(target *mirror.Value) { err = d.value(target, fields, closed) })
		return err
	case reflect.Slice:
		return d.array(v, fields, closed)
	case reflect.Struct:
		return d.object(v, fields, closed)
	}
	panic("canon: cannot decode " + v.Type().String())
}

func must(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}

func (d *decoder) text() (string, bool) {
	in := d.rest
	if in == "" || in[0] != '"' {
		return "", false
	}
	i := 1 + plainWords(in[1:])
	for i < len(in) && plain[in[i]] {
		i++
	}
	if i < len(in) && in[i] == '"' {
		d.rest = in[i+1:]
		return in[1:i], true
	}
	for ; i < len(in) && in[i] != '"'; i++ {
		if in[i] == '\\' {
			i++
		}
	}
	var s string
	if i >= len(in) || json.Unmarshal([]byte(in[:i+1]), &s) != nil {
		return "", false
	}
	d.rest = in[i+1:]
	return s, string(appendString(nil, s)) == in[:i+1]
}

func (d *decoder) integer() (int64, bool) {
	digits := d.rest[:countDigits(d.rest)]
	d.rest = d.rest[len(digits):]
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil && n <= MaxInt && (digits[0] != '0' || len(digits) == 1) && !d.take(".") && !d.take("e")
}

func countDigits[T string | []byte](text T) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}

func (d *decoder) array(v *mirror.Value, fields []field, closed bool) (err error) {
	if !d.take("[") {
		return errors.New("must be an array")
	}
	for i := 0; !d.take("]"); i++ {
		if i > 0 && !d.take(",") {
			return errors.New("must be an array")
		}
		if v.Fill(func(item *mirror.Value) { err = d.value(item, fields, closed) }); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

// object walks the members and the struct's fields side by side: both are sorted.
func (d *decoder) object(v *mirror.Value, fields []field, closed bool) error {
	if !d.take("{") {
		return errors.New("must be an object")
	}
	for first := true; !d.take("}"); first = false {
		if !first && !d.take(",") {
			return errors.New("must be an object")
		}
		at := 0
		for at < len(fields) && (len(d.rest) < 2 || d.rest[1] != fields[at].initial || fields[at].since > d.version || !d.take(fields[at].label)) {
			at++
		}
		if at == len(fields) {
			if err := d.skipMember(closed); err != nil {
				return err
			}
			continue
		}
		if err := noneRequired(fields[:at]); err != nil {
			return err
		}
		if err := d.member(v, &fields[at], closed); err != nil {
			return fmt.Errorf("%s: %w", fields[at].name, err)
		}
		fields = fields[at+1:]
	}
	return noneRequired(fields)
}

func (d *decoder) member(v *mirror.Value, f *field, closed bool) error {
	member, text := &v.Fields[f.index], d.rest
	if err := d.value(member, f.inner, closed || f.closed); err != nil {
		return err
	}
	hasMembers := text[0] == '{' && text[1] != '}' // an object of unknown members alone decodes as empty, yet is allowed
	return must(!f.optional || hasMembers || !member.Empty(), "must be left out when it is empty")
}

func noneRequired(skipped []field) error {
	for i := range skipped {
		if !skipped[i].optional {
			return fmt.Errorf("%s: is missing", skipped[i].name)
		}
	}
	return nil
}

func (d *decoder) skipMember(closed bool) error {
	name, _ := d.text()
	if closed || !d.take(":") {
		return fmt.Errorf("has an unknown member %.64q", name)
	}
	for depth := 0; d.rest != ""; {
		switch d.rest[0] {
		case '"':
			if _, ok := d.text(); !ok {
				return errors.New("is not canonical")
			}
			continue
		case '{', '[':
			depth++
		case ',':
			if depth == 0 {
				return nil
			}
		case '}', ']':
			if depth--; depth < 0 {
				return nil
			}
		}
		d.rest = d.rest[1:]
	}
	return errors.New("is cut short")
}
