package chain

import (
	"crypto/ed25519"
	"reflect"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
)

// fill sets every field of a struct to something other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if v.Type().Name() == "Time" {
			v.Set(reflect.ValueOf(time.Unix(1, 0)))
			return
		}
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.String:
		v.SetString("x")
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Func:
		v.Set(reflect.MakeFunc(v.Type(), nil))
	case reflect.Interface:
		v.Set(reflect.ValueOf(ed25519.PrivateKey{}))
	}
}

// The other types convert to the engine's, so the compiler checks them.
func TestNoFieldIsLostOnTheWayToOrFromTheEngine(t *testing.T) {
	var options Options
	var answer engine.Answer
	fill(reflect.ValueOf(&options).Elem())
	fill(reflect.ValueOf(&answer).Elem())
	inner, outer := options.engine(), answerOf(&answer)
	inner.Database = "x" // only the init command sets it
	// A value that is paired with itself must have no field left unset.
	for _, pair := range [][2]any{{options, inner}, {inner, inner}, {answer, outer}, {outer, outer}} {
		from, to := reflect.ValueOf(pair[0]), reflect.ValueOf(pair[1])
		for field := range from.Type().Fields() {
			if copied := to.FieldByName(field.Name); !copied.IsValid() || copied.IsZero() {
				t.Errorf("%s.%s is lost", from.Type(), field.Name)
			}
		}
	}
}
