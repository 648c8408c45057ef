package canon

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/mirror"
)

// Append appends the canonical form of what v points to, which is made of
// structs, pointers, slices, strings, integers, booleans and times, and is not of a
// type that holds itself. Strings must be UTF-8 and integers within MaxInt; the
// caller checks both.
func Append(dst []byte, v any) []byte {
	value, fields := open(v)
	defer value.Release()
	return appendValue(dst, value, fields)
}

func appendValue(dst []byte, v *mirror.Value, fields []field) []byte {
	switch p := v.Ptr.(type) {
	case *string:
		return appendString(dst, *p)
	case *int, *int64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case *bool:
		return strconv.AppendBool(dst, *p)
	case *time.Time:
		return append(appendTime(append(dst, '"'), *p), '"')
	}
	switch v.Kind() {
	case reflect.Pointer:
		return appendValue(dst, v.Target(), fields)
	case reflect.Slice:
		dst = append(dst, '[')
		for i := range v.Len() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, v.Item(i), fields)
		}
		return append(dst, ']')
	case reflect.Struct:
		return appendStruct(dst, v, fields, nil)
	}
	panic("canon: cannot encode " + v.Type().String())
}

// Without returns the canonical form of a struct, less the named members.
func Without(v any, names ...string) []byte {
	value, fields := open(v)
	defer value.Release()
	return appendStruct(nil, value, fields, names)
}

func appendStruct(dst []byte, v *mirror.Value, fields []field, without []string) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i := range fields {
		f := &fields[i]
		member := &v.Fields[f.index]
		if f.optional && member.Empty() || slices.Contains(without, f.name) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = appendValue(append(dst, f.label...), member, f.inner)
	}
	return append(dst, '}')
}

// plain marks the ASCII bytes that stand for themselves in a string.
var plain = func() (table [256]bool) {
	for c := 0x20; c < 0x80; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// plainWords returns a length of s that holds only plain bytes. It looks at eight at a time.
func plainWords(s string) (n int) {
	const ones = 0x0101010101010101
	for ; len(s) >= 8; s, n = s[8:], n+8 {
		w := binary.LittleEndian.Uint64([]byte(s[:8]))
		// A top bit is set by a byte past ASCII, below a space, or equal to a quote or a backslash.
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&(ones<<7) != 0 {
			break
		}
	}
	return n
}

var shortEscapes = map[byte]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	done := 0
	for i := plainWords(s); i < len(s); i++ {
		c := s[i]
		if plain[c] || c >= 0x80 {
			continue
		}
		dst, done = append(dst, s[done:i]...), i+1
		if short, ok := shortEscapes[c]; ok {
			dst = append(dst, '\\', short)
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(append(dst, s[done:]...), '"')
}
