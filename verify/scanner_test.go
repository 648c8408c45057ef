package verify_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/verify"
)

func replacing(old, with string) func([]byte) []byte {
	return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) }
}

func inUTF16(order binary.ByteOrder, mark string) func([]byte) []byte {
	return func(b []byte) []byte {
		out, _ := binary.Append(nil, order, utf16.Encode([]rune(mark+string(b))))
		return out
	}
}

func gzipped(b []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(b)
	_ = w.Close()
	return out.Bytes()
}

func indented(b []byte) []byte {
	var out bytes.Buffer
	for line := range bytes.Lines(b) {
		_ = json.Indent(&out, line, "", "  ")
	}
	return out.Bytes()
}

// textForms are ways to save any text again.
var textForms = map[string]func([]byte) []byte{
	"CRLF":             replacing("\n", "\r\n"),
	"blank lines":      replacing("\n", " \n\t\n"),
	"BOM":              func(b []byte) []byte { return append([]byte("\ufeff"), b...) },
	"no last newline":  bytes.TrimSpace,
	"UTF-16LE":         inUTF16(binary.LittleEndian, "\ufeff"),
	"UTF-16BE":         inUTF16(binary.BigEndian, "\ufeff"),
	"UTF-16, unmarked": inUTF16(binary.LittleEndian, ""),
}

func TestSavedAgainGivesTheSameReport(t *testing.T) {
	forms := map[string]func([]byte) []byte{
		"indented":       indented,
		"one line":       replacing("\n", ""),
		"escapes":        replacing("ë", `\u00eb`),
		"gzip":           gzipped,
		"gzip of UTF-16": func(b []byte) []byte { return gzipped(textForms["UTF-16LE"](indented(b))) },
		"gzip in parts":  func(b []byte) []byte { return append(gzipped(b[:900]), gzipped(b[900:])...) },
	}
	for name, save := range textForms {
		forms[name] = save
	}
	export := forge.New(key, story()...).Export()
	want := read(t, export, trusting)
	for name, save := range forms {
		got, err := verify.Read(t.Context(), iotest.OneByteReader(bytes.NewReader(save(export))), trusting)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %+v", name, err, got)
		}
		if r := read(t, save(replacing("pi_", "pj_")(export)), trusting); r.Valid || r.Error.Code != "bad_signature" {
			t.Errorf("%s, edited: %v", name, r.Error)
		}
	}
}

func TestLineIsWhereTheValueStarts(t *testing.T) {
	lines := linesOf(replacing("pi_", "pj_")(payments(1).Export()))
	before := append([]byte("\r\n\n"), indented(bytes.Join(lines[:2], nil))...)
	r := read(t, slices.Concat(before, indented(bytes.Join(lines[2:], nil))), trusting)
	expect(t, r, verify.Invalid, "bad_signature", lineAt(before, len(before)))
}

func TestCutInsideAnEncoding(t *testing.T) {
	export := payments(1).Export()
	packed, wide := gzipped(export), textForms["UTF-16LE"](export)
	for _, cut := range [][]byte{packed[:5], packed[:len(packed)/2], packed[:len(packed)-1], wide[:1001],
		slices.Concat(packed, []byte{0x1f}), slices.Concat(packed, make([]byte, 16), packed)} {
		if r := read(t, cut, trusting); r.Verdict != verify.Unchecked || r.Error.Code != "unreadable" {
			t.Errorf("%d bytes: %s, %v", len(cut), r.Verdict, r.Error)
		}
	}
	packed[len(packed)-6]++ // in gzip's checksum
	expect(t, read(t, packed, trusting), verify.Unchecked, "unreadable", 5)
}

type endless string

func (e endless) Read(p []byte) (int, error) { return strings.NewReader(string(e)).Read(p) }

func TestEndlessInputIsRefused(t *testing.T) {
	first := string(linesOf(payments(0).Export())[0])
	for _, c := range []struct{ start, filler, code string }{
		{`{"receipt":"`, "aaaa", "too_large"},
		{`{"receipt":`, `{"a":`, "too_large"},
		{"", "    ", "too_large"},
		{`{"receipt":{`, first, "malformed"},
		{`{"receipt":{"ki` + "\n", first, "malformed"},
		{"", "{}", "malformed"},
		{"", first, "bad_sequence"},
	} {
		r, _ := verify.Read(t.Context(), io.MultiReader(strings.NewReader(first+c.start), endless(c.filler)), trusting)
		expect(t, r, verify.Invalid, c.code, 2)
	}
}

func FuzzRead(f *testing.F) {
	export := payments(1).Export()
	f.Add(export)
	f.Add(indented(export))
	f.Add(gzipped(export))
	want := read(f, export, trusting)
	f.Fuzz(func(t *testing.T, data []byte) {
		if r := read(t, data, trusting); r.Valid && !reflect.DeepEqual(r, want) {
			t.Errorf("another log passed: %+v", r)
		}
	})
}
