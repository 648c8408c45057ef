package rules

import (
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/mirror"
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

// Encode appends the bytes of what record points to: one of the rules' own records, or
// a note that is saved beside those.
func Encode(dst []byte, record any) []byte {
	v := mirror.Of(record)
	defer v.Release()
	return appendValue(dst, v)
}

func appendValue(dst []byte, v *mirror.Value) []byte {
	switch p := v.Ptr.(type) {
	case *string:
		s := *p
		if len(s) >= minHex && syntax.IsHex(s, len(s)&^1) {
			return appendUnhexed(binary.AppendUvarint(dst, uint64(len(s))+1), s)
		}
		return append(binary.AppendUvarint(dst, 2*uint64(len(s))), s...)
	case *int, *int64:
		return binary.AppendVarint(dst, v.Int())
	case *bool:
		if *p {
			return append(dst, 1)
		}
		return append(dst, 0)
	case *time.Time:
		return binary.AppendVarint(dst, p.UnixMilli())
	}
	switch v.Kind() {
	case reflect.Pointer:
		return appendValue(dst, v.Target())
	case reflect.Slice:
		dst = binary.AppendUvarint(dst, uint64(v.Len()))
		for i := range v.Len() {
			dst = appendValue(dst, v.Item(i))
		}
		return dst
	case reflect.Struct:
		return appendFields(dst, v.Fields)
	}
	panic("rules: cannot store " + v.Type().String())
}

func appendFields(dst []byte, fields []mirror.Value) []byte {
	for i := range fields {
		field, n := &fields[i], len(dst)
		if field.Empty() { // an empty slice reads back as nil, so it is stored as nil is
			continue
		}
		dst = appendValue(append(dst, byte(i+1)), field)
		if field.Fields != nil && len(dst) == n+2 { // a struct that held only such slices
			dst = dst[:n]
		}
	}
	return append(dst, 0)
}

// appendUnhexed appends the bytes that a string of lower-case hex spells.
func appendUnhexed(dst []byte, s string) []byte {
	const ones = 0x0101010101010101
	for ; len(s) >= 8; s = s[8:] {
		w := binary.BigEndian.Uint64([]byte(s[:8]))
		w = (w + w>>6&ones*9) & (ones * 15) // each digit's value; then close the gaps between them
		w = (w | w>>4) & 0x00ff00ff00ff00ff
		w = (w | w>>8) & 0x0000ffff0000ffff
		dst = binary.BigEndian.AppendUint32(dst, uint32(w|w>>16))
	}
	if s != "" {
		dst, _ = hex.AppendDecode(dst, []byte(s))
	}
	return dst
}

// Decode fills the zero value that record points to, and reports whether data was
// one whole record. It is safe on any input.
func Decode(data []byte, record any) bool {
	d, v := decoder{rest: data}, mirror.Of(record)
	defer v.Release()
	d.value(v)
	v.CopyTo(record)
	return !d.bad && len(d.rest) == 0
}

// A decoder that has met bad bytes reads zeros from then on.
type decoder struct {
	rest  []byte
	bad   bool
	texts strings.Builder // one allocation holds many of a record's strings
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
		data = hex.AppendEncode(make([]byte, 0, 64), data)
	}
	if len(data) > d.texts.Cap()-d.texts.Len() {
		d.texts.Reset()
		d.texts.Grow(len(data) + min(len(d.rest)*3/2, 512))
	}
	d.texts.Write(data)
	return d.texts.String()[d.texts.Len()-len(data):]
}

func (d *decoder) value(v *mirror.Value) {
	switch p := v.Ptr.(type) {
	case *string:
		*p = d.text()
	case *int, *int64:
		v.SetInt(d.integer())
	case *bool:
		*p = d.upTo(1) == 1
	case *time.Time:
		*p = time.UnixMilli(d.integer()).UTC()
	default:
		d.compound(v)
	}
}

func (d *decoder) compound(v *mirror.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Fill(d.value)
	case reflect.Slice:
		n := int(d.upTo(uint64(len(d.rest)))) // each item takes a byte at least
		v.Grow(n)
		v.SetLen(0)
		for range n {
			v.Fill(d.value)
		}
	case reflect.Struct:
		d.fields(v.Fields)
	default:
		panic("rules: cannot store " + v.Type().String())
	}
}

func (d *decoder) fields(fields []mirror.Value) {
	for last := uint64(0); ; {
		place := d.upTo(uint64(len(fields)))
		if place <= last {
			if place != 0 {
				d.fail()
			}
			return
		}
		d.value(&fields[place-1])
		last = place
	}
}
