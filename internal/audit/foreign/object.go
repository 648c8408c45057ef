package foreign

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/gowebpki/jcs"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// An object is decoded JSON. It is no struct, because names must match by exact
// case and unknown members are signed. A member of the wrong type reads as empty.
type object map[string]any

func parseObject(raw []byte) (o object, err error) {
	if len(raw) > maxReceipt {
		return nil, wire.Fault("too_large", "the receipt is past the limit of 1 MiB")
	}
	if err := canon.Check(raw, canon.MaxDepth); err != nil {
		return nil, wire.Fault("malformed", "%v", err)
	}
	if json.Unmarshal(raw, &o) != nil || o == nil {
		return nil, wire.Fault("malformed", "a receipt must be a JSON object")
	}
	return o, nil
}

func (o object) has(name string) bool {
	_, ok := o[name]
	return ok
}

func (o object) text(name string) string {
	s, _ := o[name].(string)
	return s
}

func (o object) child(name string) object {
	child, _ := o[name].(map[string]any)
	return child
}

// is reports whether a member is the number n.
func (o object) is(name string, n int64) bool { return o[name] == any(float64(n)) }

func (o object) only(names ...string) object {
	kept := maps.Clone(o)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return !slices.Contains(names, name) })
	return kept
}

func (o object) without(names ...string) object {
	kept := maps.Clone(o)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return slices.Contains(names, name) })
	return kept
}

func (o object) canonical() []byte {
	// Neither call fails on what parseObject has let through.
	data, _ := json.Marshal(o)
	data, _ = jcs.Transform(data)
	return data
}

// loose collects the members that no signature or digest covers, so that a
// reader does not take them for part of what passed.
type loose []string

func (l *loose) add(members object) {
	const enough = 8
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if len(*l) < enough && !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
}

func (l loose) gaps() []string {
	if len(l) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("members that anyone can change, such as %.40q", []string(l))}
}
