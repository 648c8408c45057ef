package rules

import (
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// A record's Go type is the one description of its bytes:
//
//	struct   for each field that is not zero, its place from 1 in a byte and its value; then 0
//	string   a uvarint of twice the length, then the bytes; or, for lower-case hex,
//	         twice the length of what it spells plus 1, then those bytes
//	slice    a uvarint of the length, then the items
//	integer  a varint
//	boolean  a byte, 0 or 1
//	time     a varint of Unix milliseconds
//	pointer  what it points to
//
// So the order of fields is part of the layout, in package receipt too, and a new
// field goes last. A test holds each type to testdata/layout.txt.

// minHex is the shortest string that is worth testing for hex.
const minHex = 32

var timeType = reflect.TypeFor[time.Time]()

// encode appends the bytes of what record points to.
func encode(dst []byte, record any) []byte {
	return appendValue(dst, reflect.ValueOf(record).Elem())
}

func appendValue(dst []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.String:
		s := v.String()
		if len(s) >= minHex && syntax.IsHex(s, len(s)&^1) {
			return appendUnhexed(binary.AppendUvarint(dst, uint64(len(s))+1), s)
		}
		return append(binary.AppendUvarint(dst, 2*uint64(len(s))), s...)
	case reflect.Int, reflect.Int64:
		return binary.AppendVarint(dst, v.Int())
	case reflect.Bool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case reflect.Pointer:
		return appendValue(dst, v.Elem())
	case reflect.Slice:
		dst = binary.AppendUvarint(dst, uint64(v.Len()))
		for i := range v.Len() {
			dst = appendValue(dst, v.Index(i))
		}
		return dst
	case reflect.Struct:
		if v.Type() == timeType {
			return binary.AppendVarint(dst, v.Addr().Interface().(*time.Time).UnixMilli())
		}
		return appendFields(dst, v)
	}
	panic("rules: cannot store " + v.Type().String())
}

func appendFields(dst []byte, v reflect.Value) []byte {
	for i := range v.NumField() {
		field := v.Field(i)
		kind := field.Kind()
		switch kind {
		case reflect.String, reflect.Slice: // an empty slice reads back as nil, so it is stored as nil is
			if field.Len() == 0 {
				continue
			}
		default:
			if field.IsZero() {
				continue
			}
		}
		n := len(dst)
		dst = appendValue(append(dst, byte(i+1)), field)
		if kind == reflect.Struct && len(dst) == n+2 && field.Type() != timeType { // it held only such slices
			dst = dst[:n]
		}
	}
	return append(dst, 0)
}

// appendUnhexed appends the bytes that a string of lower-case hex spells.
func appendUnhexed(dst []byte, s string) []byte {
	n := len(dst)
	dst = slices.Grow(dst, len(s)/2)[:n+len(s)/2]
	for out := dst[n:]; len(s) >= 2 && len(out) > 0; s, out = s[2:], out[1:] {
		out[0] = (s[0]+s[0]>>6*9)<<4 | (s[1]+s[1]>>6*9)&15
	}
	return dst
}

// decode fills the zero value that record points to, and reports whether data was
// one whole record. It is safe on any input.
func decode(data []byte, record any) bool {
	d := decoder{rest: data}
	d.value(reflect.ValueOf(record).Elem())
	return !d.bad && len(d.rest) == 0
}

// A decoder that has met bad bytes reads zeros from then on.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) fail() uint64 {
	d.rest, d.bad = nil, true
	return 0
}

func (d *decoder) upTo(limit uint64) uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > limit {
		return d.fail()
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) integer() int64 {
	n := d.upTo(1<<64 - 1)
	return int64(n>>1) ^ -int64(n&1)
}

func (d *decoder) text() string {
	n := d.upTo(1<<64 - 1)
	if n/2 > uint64(len(d.rest)) {
		n = d.fail()
	}
	data := d.rest[:n/2]
	if d.rest = d.rest[n/2:]; n%2 == 1 {
		return string(hex.AppendEncode(make([]byte, 0, 64), data))
	}
	return string(data)
}

func (d *decoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(d.text())
	case reflect.Int, reflect.Int64:
		v.SetInt(d.integer())
	case reflect.Bool:
		v.SetBool(d.upTo(1) == 1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(v.Elem())
	case reflect.Slice:
		n := int(d.upTo(uint64(len(d.rest)))) // each item takes a byte at least
		v.Grow(n)
		v.SetLen(n)
		for i := range n {
			d.value(v.Index(i))
		}
	case reflect.Struct:
		if v.Type() == timeType {
			*v.Addr().Interface().(*time.Time) = time.UnixMilli(d.integer()).UTC()
			return
		}
		d.fields(v)
	default:
		panic("rules: cannot store " + v.Type().String())
	}
}

func (d *decoder) fields(v reflect.Value) {
	for last := uint64(0); ; {
		place := d.upTo(uint64(v.NumField()))
		if place <= last {
			if place != 0 {
				d.fail()
			}
			return
		}
		d.value(v.Field(int(place - 1)))
		last = place
	}
}
