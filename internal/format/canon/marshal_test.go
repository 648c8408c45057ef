package canon

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

type private struct{ to string }

type wrapped struct{ text string }

func (w wrapped) MarshalJSON() ([]byte, error) { return json.Marshal(w.text) }

type label struct{ text string }

func (l label) MarshalText() ([]byte, error) { return []byte(l.text), nil }

type node struct {
	Name string
	*node
}

func TestJSONLosesNothing(t *testing.T) {
	loop := &node{Name: "a"}
	loop.node = loop
	for _, v := range []any{
		nil, struct{}{}, "\ufffd", `\ufffd`, []byte{0xff}, time.Now(), big.NewInt(7), &struct{ N big.Int }{*big.NewInt(7)}, loop,
		map[string]any{"a": json.RawMessage(`"\ufffd"`), "b": wrapped{"\ufffd"}, "c": label{"\ufffd"}, "d": (*time.Time)(nil)},
		struct{ inner }{inner{"promoted"}}, struct{ Mu sync.Mutex }{}, struct{ time.Time }{time.Now()},
		struct{ To, note string }{"ann", "\xff"},
		struct {
			Secret private `json:"-"`
		}{private{"ann"}},
	} {
		want, _ := json.Marshal(v)
		if got, err := JSON(v); err != nil || string(got) != string(want) {
			t.Errorf("%T: got %s, %v; want %s", v, got, err, want)
		}
	}
	for _, c := range []struct {
		v    any
		want string
	}{
		{private{"ann"}, "at $: canon.private has no exported field"},
		{map[string]any{"to": []*private{nil, {"ann"}}}, `at $["to"][1]: canon.private has no`},
		{struct{ private }{private{"ann"}}, "no exported field"},
		{struct{ N big.Int }{*big.NewInt(7)}, "at $.N: big.Int has no"},
		{[]error{errors.New("ann")}, "no exported field"},
		{struct {
			time.Time
			To string
		}{time.Now(), "ann"}, "To would be lost"},
		{map[string]string{"a": "\xfe"}, `at $["a"]: broken Unicode`},
		{map[string]int{"\xfe": 1}, "broken Unicode"},
		{map[label]int{{"\xfe"}: 1}, "broken Unicode"},
		{[]any{"\ufffd", wrapped{"\xfe"}}, "at $[1]: broken Unicode"},
		{&label{"\xfe"}, "broken Unicode"},
	} {
		if got, err := JSON(c.v); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%T: got %s, %v; want %q", c.v, got, err, c.want)
		}
	}
}

func TestTransformLossless(t *testing.T) {
	kept := strings.Fields(`0 -0.0 0e99 4.50 0.1 1e18 1E30 333333333.33333329 0.10000000000000001 1.2345678901234567e30 9007199254740992.0
		9007199254740994.0 1.000000000000000000000 5e-324 0.1000000000000000055511151231257827021181583404541015625`)
	rng := rand.New(rand.NewPCG(9, 10))
	for range 2000 {
		for _, d := range []float64{math.Float64frombits(rng.Uint64N(0x7ff << 52)), float64(rng.Uint64N(1e17)), math.Float64frombits(rng.Uint64N(1 << 30))} {
			kept = append(kept, strconv.FormatFloat(d, 'e', -1, 64), fmt.Sprintf("%.16e", -d), fmt.Sprintf("%.18e", d))
		}
	}
	for _, n := range kept {
		want, _ := Transform([]byte(n))
		if got, err := TransformLossless([]byte(n)); err != nil || string(got) != string(want) {
			t.Errorf("%s: got %s, %v; want %s", n, got, err, want)
		}
	}
	for _, n := range strings.Fields(`1.000000000000000001 -9007199254740993.0 9.007199254740993e15 1000000000000000001e0 1e-400 6e-324 0.` + strings.Repeat("3", 900)) {
		data := []byte(`{"eth":[` + n + `]}`)
		if _, err := TransformLossless(data); !strings.Contains(fmt.Sprint(err), "at $.eth[0]: the number") {
			t.Errorf("%.40s: got %v", n, err)
		}
		if _, err := Transform(data); err != nil {
			t.Errorf("%.40s is valid in a log, yet: %v", n, err)
		}
	}
}
