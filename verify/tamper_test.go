package verify_test

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func linesOf(export []byte) [][]byte { return slices.Collect(bytes.Lines(export)) }

func lineAt(export []byte, offset int) int64 {
	return int64(bytes.Count(export[:offset], []byte("\n")) + 1)
}

// Changing or dropping each byte in turn changes each value, name and mark.
func TestEveryChangedByteIsInvalid(t *testing.T) {
	export := payments(1).Export()
	for i, c := range export {
		if c == '\n' {
			continue
		}
		flipped := slices.Clone(export)
		flipped[i] ^= 1
		for _, edited := range [][]byte{flipped, slices.Concat(export[:i], export[i+1:])} {
			if r := read(t, edited, trusting); r.Verdict != verify.Invalid || r.Error.Line != lineAt(export, i) {
				t.Fatalf("byte %d (%q) of line %d: %s, %v", i, c, lineAt(export, i), r.Verdict, r.Error)
			}
		}
	}
}

func TestEveryCutIsCutShort(t *testing.T) {
	export := payments(1).Export()
	for n := range len(export) - 1 { // the last newline may go
		for _, end := range []string{"", "\r\n"} {
			r := read(t, append(export[:n:n], end...), trusting)
			if r.Verdict != verify.Invalid || r.Error.Code != "cut_short" || !strings.Contains(r.Error.Cause, "cut short") {
				t.Fatalf("%d bytes and %q: %s, %v", n, end, r.Verdict, r.Error)
			}
		}
	}
}

func TestEveryDeletionSwapAndRepeatIsInvalid(t *testing.T) {
	lines := linesOf(forge.New(key, story()...).Export())
	invalid := func(what string, i, j int, edited [][]byte) {
		for _, opts := range []verify.Options{trusting, {}} {
			if r := read(t, bytes.Join(edited, nil), opts); r.Verdict != verify.Invalid {
				t.Errorf("%s %d, %d: %s, %v", what, i, j, r.Verdict, r.Error)
			}
		}
	}
	for i := range lines {
		for j := range len(lines) + 1 {
			invalid("repeat", i, j, slices.Insert(slices.Clone(lines), j, lines[i]))
			if j > i {
				invalid("delete", i, j, slices.Concat(lines[:i], lines[j:]))
			}
			if j < i {
				swapped := slices.Clone(lines)
				swapped[i], swapped[j] = lines[j], lines[i]
				invalid("swap", i, j, swapped)
			}
		}
	}
}

func TestTailCutOff(t *testing.T) {
	lines := linesOf(payments(2).Export())
	expect(t, read(t, bytes.Join(lines[:3], nil), trusting), verify.Invalid, "cut_short", 4)
	expect(t, read(t, nil, trusting), verify.Invalid, "cut_short", 1)
	expect(t, read(t, bytes.Join(append(lines[:3], lines[5]), nil), trusting), verify.Invalid, "cut_short", 4)
}

func TestTrailingData(t *testing.T) {
	export := payments(1).Export()
	for _, more := range []string{"x", "{", "{}", "\x00", string(export)} {
		expect(t, read(t, append(slices.Clone(export), more...), trusting), verify.Invalid, "trailing_data", 5)
	}
}

func TestTrueKeyCannotBreakTheRules(t *testing.T) {
	first, second := payment(1), payment(1)
	second.Attempt = 2
	dearer := payment(1)
	dearer.Intent.Payment.Amount = "9900"
	for code, receipts := range map[string][]receipt.Receipt{
		"already_succeeded": {genesis, first, success(first), second, success(second)},
		"already_open":      {genesis, payment(0), first, second},
		"no_authorization":  {genesis, first, success(first), success(payment(2))},
		"bad_digest":        {genesis, payment(2), payment(3), dearer},
	} {
		expect(t, read(t, forge.New(key, receipts...).Export(), trusting), verify.Invalid, code, 4)
	}
}

// The first action has left memory by the time that it is authorized again.
func TestRulesReachBackThroughALongLog(t *testing.T) {
	const n = 12_000
	l, again := payments(n), payment(0)
	again.Attempt = 2
	l.Append(again)
	r := read(t, l.Export(), trusting)
	expect(t, r, verify.Invalid, "already_succeeded", 2*n+2)
	if r.Actions[receipt.Succeeded] != n {
		t.Errorf("actions: %v", r.Actions)
	}
}

func TestFirstFaultInTheFileIsReported(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // which sets the length of a chunk
	lines := linesOf(payments(600).Export())
	lines[1100] = []byte("broken\n")
	for _, at := range []int{1000, 769, 768, 385, 384, 1} { // either side of where chunks meet
		lines[at] = bytes.Replace(lines[at], []byte(`"4200"`), []byte(`"42.00"`), 1)
		expect(t, read(t, bytes.Join(lines, nil), trusting), verify.Invalid, "bad_signature", int64(at+1))
	}
}

func TestUnknownMemberIsSignedAndIgnored(t *testing.T) {
	l := forge.New(key, genesis)
	canonical := canon.Append(nil, new(l.Link(payment(1))))
	l.AppendBytes(append(canonical[:len(canonical)-1], `,"z":[{"a":1},{"a":2}]}`...))
	if r := read(t, l.Export(), trusting); !r.Valid {
		t.Error(r.Error)
	}
	expect(t, read(t, bytes.Replace(l.Export(), []byte(`"a":2`), []byte(`"a":3`), 1), trusting), verify.Invalid, "bad_signature", 2)
}
