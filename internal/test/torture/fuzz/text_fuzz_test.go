package fuzz

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode"
	"unicode/utf8"

	utf16 "golang.org/x/text/encoding/unicode"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/system/endpoint"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A file reads the same whole and byte by byte, and in UTF-8 and UTF-16.
func FuzzText(f *testing.F) {
	seed(f, "a\r\nb", "\ufeff{}", "\xff\xfea\x00", "\xfe\xff\xd8\x3d\xde\x00", "a\x00b\x00", "\xff\xfe\x00\x00a\x00\x00\x00", "é\x1b[2J\u202e")
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, err := io.ReadAll(text.NewReader(bytes.NewReader(data)))
		dripped, dripErr := io.ReadAll(text.NewReader(iotest.OneByteReader(bytes.NewReader(data))))
		if (err == nil) != (dripErr == nil) || err == nil && !bytes.Equal(whole, dripped) {
			t.Fatalf("%q (%v) whole, and %q (%v) byte by byte", whole, err, dripped, dripErr)
		}
		if safe := text.Safe(string(data)); !utf8.ValidString(safe) || strings.ContainsFunc(safe, unicode.IsControl) || text.Safe(safe) != safe {
			t.Fatalf("%q is not safe", safe)
		}
		if plain, err := text.Decode(data); err == nil && utf8.Valid(data) && !bytes.ContainsAny(data, "\x00\ufeff") && bytes.Equal(plain, data) {
			wide, _ := utf16.UTF16(utf16.LittleEndian, utf16.UseBOM).NewEncoder().Bytes(data)
			if got, err := text.Decode(wide); err != nil || !bytes.Equal(got, plain) {
				t.Fatalf("%q in UTF-16 is %q, %v", data, got, err)
			}
		}
	})
}

// A typed time agrees with RFC 3339 where that applies, and a signed one has one spelling.
func FuzzTime(f *testing.F) {
	seed(f, "2026-05-23T00:00:00.000Z", "2026-12-25 14:30 +01:00", "Dec 25, 2026", "25/12/2026", "2026-02-30")
	f.Fuzz(func(t *testing.T, data []byte) {
		typed, err := text.ParseTime(string(data))
		if strict, strictErr := time.Parse(time.RFC3339, string(data)); err == nil && strictErr == nil && !typed.Equal(strict) {
			t.Fatalf("%q is %v", data, typed)
		}
		if signed, ok := canon.ParseTime(string(data)); ok && (canon.FormatTime(signed) != string(data) || !signed.Equal(typed)) {
			t.Fatalf("%q is %v, and typed %v (%v)", data, signed, typed, err)
		}
	})
}

// An amount keeps its digits, in order.
func FuzzAmount(f *testing.F) {
	seed(f, "1,234.50", "1 234,50 €", "($42.00)", "42.00-", "1.5E+03", "Rs.50", "1,23,456", ".5")
	plain, notDigit := regexp.MustCompile(`^(0|[1-9]\d*)(\.\d*[1-9])?$`), regexp.MustCompile(`\D`)
	digits := func(s string) string { return strings.Trim(notDigit.ReplaceAllString(s, ""), "0") }
	power := regexp.MustCompile(`[eE][+-]\d\d?$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, mark := range []byte{0, '.', ','} {
			n, err := money.Parse(string(data), mark)
			if err == nil && (!plain.MatchString(n.Value) || digits(n.Value) != digits(power.ReplaceAllString(string(data), ""))) {
				t.Fatalf("%q is %q", data, n.Value)
			}
		}
	})
}

// With no payment in the log, a statement tallies the same with a byte order mark and CRLF.
func FuzzStatement(f *testing.F) {
	seed(f, "id,amount,currency\na1,1234.50,EUR\n007,42.00,eur\n", "sep=;\nID;Amount\na1;1.234,50 €\n;\nSumme;1.276,50 €",
		"id\tdate\ttype\tamount\tfee\tcurrency\nch_1\t2026-06-10\trefund\t(4.00)\t0.30\tusd\n", "Report\n\nid,amount\n\"a,\"\"b\",1\n")
	path := filepath.Join(f.TempDir(), "statement.csv")
	summary := func(t *testing.T, data []byte) string {
		must(t, os.WriteFile(path, data, 0o600))
		st, err := statement.Read([]string{path}, statement.Options{})
		if err != nil {
			return "refused"
		}
		tally, err := st.Finish()
		if err != nil {
			return "refused"
		}
		return tally.Summary()
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if plain := summary(t, data); utf8.Valid(data) && !bytes.ContainsAny(data, "\r\x00\ufeff") {
			if saved := summary(t, append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)); saved != plain {
				t.Fatalf("%q, but as Windows saves it %q", plain, saved)
			}
		}
	})
}

// What is shown of a URL holds no credential. Nothing is sent.
func FuzzEndpoint(f *testing.F) {
	seed(f, "/path?key=1", "", ":8787/a#b", "%zz")
	f.Fuzz(func(t *testing.T, rest []byte) {
		e, err := endpoint.Parse("https://user:hunter2@127.0.0.1" + string(rest))
		shown := ""
		if err != nil {
			shown = err.Error()
		} else {
			shown = e.String() + e.Path()
		}
		if strings.Contains(shown, "hunter2") && !bytes.Contains(bytes.ToLower(rest), []byte("hunter2")) {
			t.Fatalf("it shows %q", shown)
		}
	})
}
