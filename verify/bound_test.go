package verify_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/verify"
)

// Each of these compresses to almost nothing. The cost must follow the length of
// the text, not the number of values in it.
func TestAPacketOfTinyValuesCostsLittle(t *testing.T) {
	const size = 6 << 20
	s := newShop(t)
	good := string(s.prove(s.pay("a")))
	item := good[strings.Index(good, `{"receipt":`) : strings.Index(good, `]},{"receipt":`)+len("]},")]
	var names strings.Builder
	for i := 0; names.Len() < size; i++ {
		fmt.Fprintf(&names, `"%x":"",`, i)
	}
	zeros := strings.Repeat("0,", size/2)
	for _, c := range [][3]string{
		{`"receipts":[`, zeros, "malformed"},
		{`"receipts":[`, strings.Repeat(item, size/len(item)), "bad_sequence"},
		{`"proof":[`, zeros, "too_large"},
		{`"receipt":{`, `"x":[` + zeros + `0],`, "too_large"},
		{`"summary":{`, names.String(), "too_large"},
		{`{`, `"bodies":{` + names.String() + `"x":0},`, "malformed"},
		{`"counterfoil_packet":1,`, names.String(), "malformed"},
	} {
		file := []byte(strings.Replace(good, c[0], c[0]+c[1], 1))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		report, _ := verify.Read(t.Context(), bytes.NewReader(file), verify.Options{})
		runtime.ReadMemStats(&after)
		// An item costs as much as in any packet, for the first 4 MiB of them.
		if spent := after.TotalAlloc - before.TotalAlloc; report.Error.Code != c[2] || spent > 10*size && c[2] != "bad_sequence" {
			t.Errorf("%s%.20s: %v, after allocating %d MiB", c[0], c[1], report.Error, spent>>20)
		}
		if p, err := packet.Open(file); c[2] == "bad_sequence" && (err != nil || len(p.Items) >= size/len(item)) {
			t.Errorf("every item was read before the first was judged (%v)", err)
		}
	}
}

func TestEveryItemOfALongPacketIsJudged(t *testing.T) {
	s := newShop(t)
	long := strings.ReplaceAll(string(s.prove(s.pay("a"))), `"sig":`, `"sig":`+strings.Repeat(" ", 3<<20))
	if report := s.expect("", []byte(long), verify.Options{}); report.Receipts != 3 {
		t.Errorf("%d receipts passed", report.Receipts)
	}
	last := strings.LastIndex(long, `"status":"succeeded"`)
	for change, code := range map[string]string{`"x":1,`: "bad_signature", `"status":1,`: "malformed", `"x":"\ud800",`: "malformed"} {
		s.expect(code, []byte(long[:last]+change+long[last:]), verify.Options{})
	}
	s.expect("malformed", []byte(strings.Replace(long, `"summary":`, `"summary":{},"summary":`, 1)), verify.Options{})
}

func TestAnExportMayBeOlderThanARotation(t *testing.T) {
	s := newShop(t)
	october := s.export()
	s.rotate("next")
	for code, opts := range map[string]verify.Options{
		"bad_checkpoint": bringing(s.note()), "wrong_key": {Keys: []keys.Public{publicOf("first"), publicOf("next")}},
	} {
		if cause := s.expect(code, october, opts).Error.Cause; !strings.Contains(cause, "older than") || strings.Contains(cause, "was changed") {
			t.Errorf("%s: %s", code, cause)
		}
	}
}
