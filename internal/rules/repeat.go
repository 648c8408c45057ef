package rules

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/receipt"
)

// repeatMark stands before the number in the id of an action that repeats an earlier one.
// Before it comes the first action's id or, if that has none, half of its fingerprint.
const repeatMark = "#repeat-"

// NthRepeat returns the intent of the nth action after the first.
func NthRepeat(first *receipt.Intent, n int) *receipt.Intent {
	if n == 0 {
		return first
	}
	in := *first
	in.ID = cmp.Or(first.ID, first.Fingerprint()[:32]) + repeatMark + strconv.Itoa(n)
	return &in
}

// SplitRepeat undoes [NthRepeat]. An intent whose id has no mark is its own first.
func SplitRepeat(in receipt.Intent) (first receipt.Intent, n int) {
	i := strings.LastIndex(in.ID, repeatMark)
	if i < 0 {
		return in, 0
	}
	id, number := in.ID[:i], in.ID[i+len(repeatMark):]
	if in.ID = ""; id != in.Fingerprint()[:32] {
		in.ID = id
	}
	n, _ = strconv.Atoi(number) // 0 for what is no number
	return in, n
}
