// Package mirror lets a codec walk any struct at nearly the speed of code written for it.
//
// Reflection is slow because it finds each field anew in each value. A mirror is a
// reusable copy of a value whose fields have been found once, as ordinary pointers. To
// encode, copy the value in and read through them; to decode, write through them and
// copy the value out.
package mirror

import (
	"reflect"
	"sync"
	"time"
)

// A Value is a mirror, or a field of one.
type Value struct {
	// Ptr points to it, if it is a string of any type, an int, an int64, a bool or a time.
	Ptr any
	// Fields are those of any other struct. One that is not exported is left blank.
	Fields []Value
	reflect.Value

	item *Value
	pool *sync.Pool
}

var pools sync.Map // by reflect.Type

// Of returns a copy of what ptr points to. Release it afterwards.
func Of(ptr any) *Value {
	original := reflect.ValueOf(ptr).Elem()
	pool, ok := pools.Load(original.Type())
	if !ok {
		pool, _ = pools.LoadOrStore(original.Type(), new(sync.Pool))
	}
	v, ok := pool.(*sync.Pool).Get().(*Value)
	if !ok {
		v = blank(original.Type())
		v.pool = pool.(*sync.Pool)
	}
	v.Set(original)
	return v
}

// CopyTo stores the value where ptr points.
func (v *Value) CopyTo(ptr any) { reflect.ValueOf(ptr).Elem().Set(v.Value) }

// Release gives up a value that Of returned.
func (v *Value) Release() { v.pool.Put(v) }

func blank(t reflect.Type) *Value { return new(bind(reflect.New(t).Elem())) }

func bind(place reflect.Value) Value {
	v := Value{Value: place}
	switch kind := place.Kind(); {
	case kind == reflect.String:
		v.Ptr = place.Addr().Convert(reflect.TypeFor[*string]()).Interface()
	case kind == reflect.Int:
		v.Ptr = place.Addr().Convert(reflect.TypeFor[*int]()).Interface()
	case kind == reflect.Int64:
		v.Ptr = place.Addr().Convert(reflect.TypeFor[*int64]()).Interface()
	case kind == reflect.Bool, place.Type() == reflect.TypeFor[time.Time]():
		v.Ptr = place.Addr().Interface()
	case kind == reflect.Struct:
		v.Fields = make([]Value, place.NumField())
		for i := range v.Fields {
			if field := place.Field(i); field.CanSet() {
				v.Fields[i] = bind(field)
			}
		}
	}
	return v
}

// Empty reports whether the value is zero, or a slice with no items.
func (v *Value) Empty() bool {
	if p, ok := v.Ptr.(*string); ok { // most are, and this much is inlined
		return *p == ""
	}
	return v.empty()
}

func (v *Value) empty() bool {
	switch p := v.Ptr.(type) {
	case *int64:
		return *p == 0
	case *bool:
		return !*p
	case *time.Time:
		return *p == time.Time{} //nolint:staticcheck // the zero value itself, as reflect has it
	}
	if v.Kind() == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero()
}

// Target returns a copy of what a pointer points to. It is good until the next call on v.
func (v *Value) Target() *Value { return v.copyOf(v.Elem()) }

// Item returns a copy of an item of a slice. It is good until the next call on v.
func (v *Value) Item(i int) *Value { return v.copyOf(v.Index(i)) }

// Fill lets fn set what a pointer points to, or one more item of a slice, from zero.
func (v *Value) Fill(fn func(*Value)) {
	var place reflect.Value
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		place = v.Elem()
	} else {
		v.Grow(1)
		v.SetLen(v.Len() + 1)
		place = v.Index(v.Len() - 1)
	}
	fn(v.copyOf(place))
	place.Set(v.item.Value)
}

func (v *Value) copyOf(original reflect.Value) *Value {
	if v.item == nil {
		v.item = blank(original.Type())
	}
	v.item.Set(original)
	return v.item
}
