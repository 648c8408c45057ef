package canon

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// A field is one member of a struct, as its json tag describes it.
type field struct {
	name     string
	label    string // the name in quotes, and a colon
	index    int
	optional bool // tagged omitzero: absent when zero, and never written as zero
	closed   bool // tagged canon:"closed": unknown members inside it are refused
}

var (
	plans    sync.Map // reflect.Type to []field
	timeType = reflect.TypeFor[time.Time]()
)

// fieldsOf lists a struct's members in canonical order. Our names are ASCII, so
// byte order is UTF-16 order.
func fieldsOf(t reflect.Type) []field {
	if plan, ok := plans.Load(t); ok {
		return plan.([]field)
	}
	var plan []field
	for i := range t.NumField() {
		tag := t.Field(i).Tag
		name, option, _ := strings.Cut(tag.Get("json"), ",")
		if name != "" && name != "-" {
			plan = append(plan, field{name, `"` + name + `":`, i, option == "omitzero", tag.Get("canon") == "closed"})
		}
	}
	slices.SortFunc(plan, func(a, b field) int { return strings.Compare(a.name, b.name) })
	plans.Store(t, plan)
	return plan
}

// Optional calls fn with the name of each optional member that is set in the
// struct that v points to.
func Optional(v any, fn func(name string)) {
	s := reflect.ValueOf(v).Elem()
	fields := fieldsOf(s.Type())
	for i := range fields {
		if f := &fields[i]; f.optional && !empty(s.Field(f.index)) {
			fn(f.name)
		}
	}
}

func empty(v reflect.Value) bool {
	if kind := v.Kind(); kind == reflect.String || kind == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero()
}
