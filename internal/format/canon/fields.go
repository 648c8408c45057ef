package canon

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A field is one member of a struct, as its json tag describes it.
type field struct {
	name     string
	label    string // the name in quotes, and a colon
	index    int
	optional bool    // tagged omitzero: absent when zero, and never written as zero
	closed   bool    // tagged canon:"closed": unknown members inside it are refused
	since    int     // tagged since:"N": the version of the format that added it
	inner    []field // of the struct that it holds, points to or lists
}

var (
	plans    sync.Map // reflect.Type to []field
	timeType = reflect.TypeFor[time.Time]()
)

// open returns what v points to, and the members of the struct within it.
func open(v any) (reflect.Value, []field) {
	value := reflect.ValueOf(v).Elem()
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
			plan = append(plan, field{name, `"` + name + `":`, f.Index[0], option == "omitzero", f.Tag.Get("canon") == "closed", since, fieldsOf(f.Type)})
		}
	}
	slices.SortFunc(plan, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return plan
}

// Members returns the names in the struct that v points to, in canonical order.
func Members(v any) (names []string) {
	_, fields := open(v)
	for i := range fields {
		names = append(names, fields[i].name)
	}
	return names
}

// Optional returns a bit set: bit i is on if member i of [Members] is optional and
// not empty. The struct must have no more than 64 members.
func Optional(v any) (set uint64) {
	s, fields := open(v)
	for i := range fields {
		if f := &fields[i]; f.optional && !empty(s.Field(f.index)) {
			set |= 1 << i
		}
	}
	return set
}

func empty(v reflect.Value) bool {
	if kind := v.Kind(); kind == reflect.String || kind == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero()
}
