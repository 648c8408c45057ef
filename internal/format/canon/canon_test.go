package canon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
)

func TestTransform(t *testing.T) {
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for in, want := range map[string]string{
		`{"\uff01":1,"\ud83d\ude00":2,"n":"\u00e9<&>\u2028"}`: "{\"n\":\"é<&>\u2028\",\"😀\":2,\"！\":1}",
		`[1e-06,1e-7,1.0,-0.0,4.50]`:                          `[0.000001,1e-7,1,0,4.5]`,
		" \r\n[9007199254740991, -9007199254740991]\r\n":      `[9007199254740991,-9007199254740991]`,
		`{"a":{"a":1},"b":[{"a":1},{"a":2}],"\\ud800":""}`:    `{"\\ud800":"","a":{"a":1},"b":[{"a":1},{"a":2}]}`,
		` "x" `: `"x"`, `null`: `null`, `1.50`: `1.5`, `"\ufffd"`: "\"\ufffd\"", deep(200): deep(200),
	} {
		if got, err := Transform([]byte(in)); string(got) != want {
			t.Errorf("%.60s: got %.60s, %v; want %.60s", in, got, err, want)
		}
	}
	for in, want := range map[string]string{
		`{"a":[0,{"n":9007199254740992}]}`: "at $.a[1].n: the integer 9007199254740992 is beyond",
		`[-9007199254740993]`:              "at $[0]: the integer",
		`{"a":1,"b":2,"\u0061":3}`:         "at $.a: duplicate member",
		`{"":1,"":2}`:                      `at $[""]: duplicate member`,
		`{"a b":"\ud800"}`:                 `at $["a b"]: broken Unicode`,
		`["\udc00\ud800"]`:                 "broken Unicode",
		"[\"\xff\"]":                       "at $[0]: broken Unicode",
		`[1e999]`:                          "out of range",
		`[1 2]`:                            "not valid JSON at byte",
		``:                                 "empty",
		deep(201):                          "200 levels",
		deep(20000):                        "200 levels",
	} {
		if _, err := Transform([]byte(in)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", in, err, want)
		}
	}
}

type sample struct {
	Text  string    `json:"text"`
	Count int64     `json:"count,omitzero"`
	Flag  bool      `json:"flag,omitzero"`
	When  time.Time `json:"at,omitzero"`
	List  []string  `json:"text_list,omitzero"`
	Inner *inner    `json:"inner,omitzero" canon:"closed"`
}

type inner struct {
	Text string `json:"text"`
}

func randomSample(rng *rand.Rand) *sample {
	alphabet := []rune("a\"\\/\b\t\n\f\r\x00\x1f\x7f<é\u2028\ufffd😀")
	text := func() string {
		runes := make([]rune, rng.IntN(6))
		for i := range runes {
			runes[i] = alphabet[rng.IntN(len(alphabet))]
		}
		return string(runes)
	}
	s := &sample{Text: text(), Count: rng.Int64N(2) * rng.Int64N(MaxInt), Flag: rng.IntN(2) == 0}
	if rng.IntN(2) == 0 {
		s.When, s.List, s.Inner = time.UnixMilli(rng.Int64N(1<<42)).UTC(), []string{text(), text()}, &inner{text()}
	}
	return s
}

// The fast path must agree with jcs, and accept nothing that jcs would change.
func TestFastPathAgreesWithJCS(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		want := randomSample(rng)
		data := Append(nil, want)
		if oracle, err := jcs.Transform(data); !bytes.Equal(oracle, data) {
			t.Fatalf("wrote %s; jcs gives %s, %v", data, oracle, err)
		}
		var got sample
		if !Exact(data, &got) || !reflect.DeepEqual(&got, want) {
			t.Fatalf("%s read back as %+v", data, got)
		}
		const noise = "\"\\,:{}[] 0e.-u\x00\xff"
		data[rng.IntN(len(data))] = noise[rng.IntN(len(noise))]
		if got = (sample{}); Exact(data, &got) && !bytes.Equal(Append(nil, &got), data) {
			t.Fatalf("accepted %s, which is not canonical", data)
		}
	}
}

func TestLongTextAgreesWithJCS(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	names := []string{"", "a", "ab", `\u0062`, "é", `\ud7ff`, `\ue000`, "！", "😀", `\"]},`, `\\`}
	var value func(depth int) string
	value = func(depth int) string {
		kind := rng.IntN(3)
		if depth == 0 || kind == 0 {
			return []string{"1.50", "-0", "1e21", "-0.0e1", "1e18", "5e-324", "1e-400", "123456789012345678901.0", "null", `"` + names[rng.IntN(len(names))] + `"`}[rng.IntN(10)]
		}
		var parts []string
		for _, i := range rng.Perm(len(names))[:rng.IntN(6)] {
			parts = append(parts, []string{"", "", `"` + names[i] + `" :`}[kind]+" "+value(depth-1))
		}
		return fmt.Sprintf([]string{"", "[ %s ]", "{ %s\n}"}[kind], strings.Join(parts, " ,\t"))
	}
	for range 3000 {
		data := []byte(value(4))
		want, err := jcs.Transform(data)
		if got, gotErr := appendPieces(nil, data, rng.IntN(40)); err != nil || gotErr != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s\n got %s, %v\nwant %s, %v", data, got, gotErr, want, err)
		}
	}
}

func TestDecode(t *testing.T) {
	for in, want := range map[string]string{
		`{"TEXT":"b","new":{"x":[1.5,"}"]},"text":"a","zz":null}`: "",
		`{"TEXT":"a"}`:                           "text: is missing",
		`{"text":null}`:                          "text: must be a string",
		`{"count":0,"text":""}`:                  "count: must be left out",
		`{"count":1.5,"text":""}`:                "count: must be a whole number",
		`{"count":-1,"text":""}`:                 "count: must be a whole number",
		`{"at":"2026-05-23T00:00:00Z"}`:          "at: must be a time",
		`{"at":"2026-05-23T00:00:00,000Z"}`:      "at: must be a time",
		`{"at":"2026-02-30T00:00:00.000Z"}`:      "at: must be a time",
		`{"inner":{"text":"","x":1},"text":"a"}`: `inner: has an unknown member "x"`,
	} {
		var s sample
		err := Decode([]byte(in), &s)
		if want == "" && (err != nil || s.Text != "a") || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %+v, %v; want %q", in, s, err, want)
		}
	}
}

func TestPublishedVectors(t *testing.T) {
	root := os.Getenv("COUNTERFOIL_VECTORS")
	if root == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	read := func(parts ...string) []byte {
		data, err := os.ReadFile(filepath.Join(append([]string{root, "rfc8785", "testdata"}, parts...)...))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, name := range strings.Fields("arrays french structures unicode values weird") {
		if got, err := Transform(read("input", name+".json")); !bytes.Equal(got, read("output", name+".json")) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	lines := strings.Fields(string(read("es6-numbers-1000.txt")))
	for _, line := range lines {
		hex, want, _ := strings.Cut(line, ",")
		bits, _ := strconv.ParseUint(hex, 16, 64)
		in := json.RawMessage(strconv.FormatFloat(math.Float64frombits(bits), 'e', -1, 64))
		if got, err := Transform(in); string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", in, got, err, want)
		}
	}
	if len(lines) != 1000 {
		t.Errorf("ran %d numbers, want 1000", len(lines))
	}
}

func TestPlainTextAgreesWithJCS(t *testing.T) {
	rng, taken := rand.New(rand.NewPCG(5, 6)), 0
	leaves := append(strings.Fields(`0 7 -0 -1 -10 01 1e2 1E2 1.0 999999999999999 9007199254740991 -9007199254740991 9007199254740992
		10000000000000000 true false null "" "a:" "\u0061" "\/" "\\/" "\\u" "\"\b\f\n\r\t" "\"}," "é" "{" [] {} [[[[[[[1]]]]]]]`),
		"\"\x7f\u2028\uffff😀\"", "\"\xff\"", "\"\xed\xa0\x80\"", "\"\t\"", " [ ]\n", "\t{\r} ", ` " a " `, " 1 ")
	names := []string{`"":`, `"a":`, `"a!":`, `"a ":`, `"b":`, `"B":`, ` "c" : `, `"d":`, `"\u0061":`, `"a\"":`, `"\n":`, `"😀":`, "\"\uffff\":"}
	var value func(depth int) string
	value = func(depth int) string {
		kind := rng.IntN(3)
		if depth == 0 || kind == 0 {
			return leaves[rng.IntN(len(leaves))]
		}
		var parts []string
		for range 1 + rng.IntN(3) {
			parts = append(parts, []string{"", "", names[rng.IntN(len(names))]}[kind]+value(depth-1))
		}
		return fmt.Sprintf([]string{"", "[%s]", "{%s}"}[kind], strings.Join(parts, ","))
	}
	for range 30_000 {
		data := []byte(value(3))
		transformPlain(data[:rng.IntN(len(data))]) // a cut text must not make it panic
		got, ok := transformPlain(data)
		if !ok {
			continue
		}
		if want, err := jcs.Transform(bytes.TrimSpace(data)); err != nil || !bytes.Equal(want, got) || check(data, MaxDepth, checkDigits) != nil {
			t.Fatalf("%s passed for plain, and gave %s; jcs gives %s, %v", data, got, want, err)
		}
		taken++
	}
	if taken < 1000 {
		t.Errorf("only %d took the short cut", taken)
	}
}

func TestFormatTimeAgreesWithThePackage(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for range 3000 {
		at := time.UnixMicro(rng.Int64N(1<<59) - 1<<57)
		if got, want := FormatTime(at), at.UTC().Format(timeLayout); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
