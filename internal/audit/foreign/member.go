package foreign

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// parseReceipt returns no struct, because unknown members are signed too.
func parseReceipt(raw []byte) (jsonval.Object, error) {
	if len(raw) > maxReceipt {
		return nil, wire.Fault("too_large", "the receipt is past the limit of 1 MiB")
	}
	if err := canon.Check(raw, canon.MaxDepth); err != nil {
		return nil, wire.Fault("malformed", "%v", err)
	}
	if !isObject(raw) {
		return nil, wire.Fault("malformed", "a receipt must be a JSON object")
	}
	return jsonval.AsObject(raw), nil
}

// has counts a member that is null.
func has(o jsonval.Object, name string) bool { return o.Get(name) != nil }

func isObject(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) }

func number(o jsonval.Object, name string) (n float64, ok bool) {
	n, err := strconv.ParseFloat(string(o.Get(name)), 64)
	return n, err == nil
}

func isNumber(o jsonval.Object, name string, want int64) bool {
	n, ok := number(o, name)
	return ok && n == float64(want)
}

func canonical(o jsonval.Object) []byte {
	data := jsontext.Value(jsonval.Encode(o))
	_ = data.Canonicalize() // it takes all that parseReceipt does
	return data
}

// noteUnsigned collects the members that no signature or digest covers, so that a
// reader does not take them for part of what passed.
func (f *file) noteUnsigned(members jsonval.Object) {
	const enough = 8
	for _, m := range members {
		if len(f.unsigned) < enough && !slices.Contains(f.unsigned, m.Name) {
			f.unsigned = append(f.unsigned, m.Name)
		}
	}
}
