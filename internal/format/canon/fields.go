package canon

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/counterfoil/counterfoil/internal/format/mirror"
)

// A field is one member of a struct, as its json tag describes it.
type field struct {
	name     string
	label    string // the name in quotes, and a colon
	initial  byte   // of the name
	index    int
	optional bool    // tagged omitzero: absent when zero, and never written as zero
	closed   bool    // tagged canon:"closed": unknown members inside it are refused
	since    int     // tagged since:"N": the version of the format that added it
	inner    []field // of the struct that it holds, points to or lists
}

var plans sync.Map // reflect.Type to []field

// open returns a mirror of what v points to, and the members of the struct within it.
func open(v any) (*mirror.Value, []field) {
	value := mirror.Of(v)
	plan, ok := plans.Load(value.Type())
	if !ok {
		plan, _ = plans.LoadOrStore(value.Type(), fieldsOf(value.Type()))
	}
	return value, plan.([]field)
}

// fieldsOf lists a struct's members in canonical order. Our names are ASCII, so
// byte order is UTF-16 order.
func fieldsOf(t reflect.Type) (plan []field) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			since, _ := strconv.Atoi(f.Tag.Get("since"))
			plan = append(plan, field{name, `"` + name + `":`, name[0], f.Index[0], option == "omitzero", f.Tag.Get("canon") == "closed", since, fieldsOf(f.Type)})
		}
	}
	slices.SortFunc(plan, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return plan
}

// Members returns the names in the struct that v points to, in canonical order.
func Members(v any) (names []string) {
	for _, f := range fieldsOf(reflect.TypeOf(v)) {
		names = append(names, f.name)
	}
	return names
}

// Optional returns a bit set: bit i is on if member i of [Members] is optional and
// not empty. The struct must have no more than 64 members.
func Optional(v any) (set uint64) {
	s, fields := open(v)
	defer s.Release()
	for i := range fields {
		if f := &fields[i]; f.optional && !s.Fields[f.index].Empty() {
			set |= 1 << i
		}
	}
	return set
}
