package rules

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// records has a value of each type that is stored.
var records = []any{storedHead{}, action{}, attempt{}, identity{}, []*marker{}, agent{}, []receipt.Total{}, mandate{}, draw{},
	receipt.Request{}, []waiter{}, Anchored{}, trail{}, queue{}, []Stopped{}, []int64{}, []string{}, "", false}

// fill gives every field a value, or about half of them if sparse, and names each as it goes.
func fill(v reflect.Value, path string, random *rand.Rand, sparse bool, name func(string)) {
	if sparse && v.Kind() != reflect.Pointer && random.IntN(2) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString([]string{"x", "Zoë\x00\xff", strings.Repeat("0f", 16), strings.Repeat("a", 33), strings.Repeat("9A", 32)}[random.IntN(5)])
	case reflect.Int, reflect.Int64:
		v.SetInt(random.Int64()>>random.IntN(63) - 3 | 1)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), path+"*", random, sparse, name)
		return
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), path+"[]", random, sparse, name)
		return
	default:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.UnixMilli(random.Int64N(1 << 47)).UTC()))
			break
		}
		for field, value := range v.Fields() {
			fill(value, fmt.Sprint(path, ".", field.Index[0]+1, field.Name), random, sparse, name)
		}
		return
	}
	name(path + " " + v.Kind().String())
}

func TestLayoutIsAsReleased(t *testing.T) {
	var got bytes.Buffer
	fmt.Fprintln(&got, "layout", Layout)
	for _, record := range records {
		v := reflect.New(reflect.TypeOf(record))
		fmt.Fprintf(&got, "\n%T\n", record)
		fill(v.Elem(), "", rand.New(rand.NewPCG(1, 1)), false, func(line string) { fmt.Fprintln(&got, "", line) })
		fmt.Fprintf(&got, "%x\n", Encode(nil, v.Interface()))
	}
	digest := strings.Repeat("0f", 32)
	fmt.Fprintln(&got)
	for letter := table('A'); letter <= 'Z'; letter++ {
		fmt.Fprintf(&got, "%c=%s;", letter, tableNames[letter])
	}
	for _, key := range []string{actions.byDigest(digest), pageKey(digest, 2), identities.byText("bot", "pay-1"), agents.byText(digest),
		dayKey(time.Unix(1e9, 0)), nodeKey(5, 300), blocksKey(trails.byText(ByTask, "t")), blocks.nth(trails.byText(ByFailed, ""), 1), headKey} {
		fmt.Fprintf(&got, "\n%x %s", key, KeyName(key))
	}
	both := new(State).groups(&receipt.Intent{Agent: "bot", Scope: "s"}, "t")
	fmt.Fprintf(&got, "\n%x %d %d\n%x\n", both, listsOf(both), freshFor, new(State).summary(&receipt.Receipt{Kind: receipt.KindOutcome, Confirmed: receipt.Confirmed{Fee: "1"}}, "a"))
	if want, _ := os.ReadFile("testdata/layout.txt"); !bytes.Equal(got.Bytes(), want) {
		t.Errorf("Stored logs would be misread. Raise Layout, and only then put this in testdata/layout.txt:\n%s", &got)
	}
}

func TestRecordsReadBackAndBadBytesDoNot(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, record := range records {
		blank := func() any { return reflect.New(reflect.TypeOf(record)).Interface() }
		for round := range 20 {
			want, got := blank(), blank()
			fill(reflect.ValueOf(want).Elem(), "", random, round > 0, func(string) {})
			data := Encode(nil, want)
			if !Decode(data, got) || !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v came back as %+v", want, got)
			}
			if Decode(append(data, 0), blank()) {
				t.Fatalf("a %T was read with a byte too many", record)
			}
			for n := range data {
				if Decode(data[:n], blank()) {
					t.Fatalf("a %T was read from %d of its %d bytes", record, n, len(data))
				}
				damaged := bytes.Clone(data)
				damaged[n] = byte(random.Uint32())
				Decode(damaged, blank()) // it may be another record, but must not panic
			}
		}
	}
}

// The digest is of what the released layout makes of these values.
func TestSparseRecordsHaveTheReleasedBytes(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 3)), sha256.New()
	for range 200 {
		for _, record := range records {
			v := reflect.New(reflect.TypeOf(record))
			fill(v.Elem(), "", random, true, func(string) {})
			all.Write(Encode(nil, v.Interface()))
		}
	}
	all.Write(Encode(nil, &action{Public: receipt.Action{Cosigners: []string{}}, Seqs: []int64{}}))
	if got := hex.EncodeToString(all.Sum(nil)); got != "e1662b0bb06f08a65ab41fa1f46ee357cf0f79e1fbad114912bd8c502f726a9d" {
		t.Errorf("Stored logs would be misread, unless Layout has gone up: the digest is %s", got)
	}
}

func TestHexAgreesWithThePackage(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 50_000 {
		text := make([]byte, 2+2*random.IntN(12))
		for i := range text {
			text[i] = "0123456789abcdef"[random.IntN(16)]
		}
		for range random.IntN(3) {
			text[random.IntN(len(text))] = byte(random.Uint32())
		}
		want, err := hex.DecodeString(string(text))
		isHex := err == nil && hex.EncodeToString(want) == string(text)
		if syntax.IsHex(string(text), len(text)) != isHex || isHex && !bytes.Equal(appendUnhexed(nil, string(text)), want) {
			t.Fatalf("%q is misread", text)
		}
	}
}

func TestANewerLayoutIsRecognised(t *testing.T) {
	for data, code := range map[string]string{string(rune(Layout+1)) + "anything": "unsupported", string(rune(Layout)) + "anything": "", "\x00\x00": "", "": ""} {
		if _, err := Load(func(string) ([]byte, error) { return []byte(data), nil }); err == nil || wire.Code(err) != code {
			t.Errorf("%q: %v", data, err)
		}
	}
}
