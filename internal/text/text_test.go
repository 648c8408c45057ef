package text_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"

	"github.com/counterfoil/counterfoil/internal/text"
)

func inUTF16(order binary.AppendByteOrder, s string) (b []byte) {
	for _, unit := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, unit)
	}
	return b
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	for _, want := range []string{"", "1", "{}", "a\u4e00", "é\r\n\ufffd\ufeff😀", strings.Repeat("a😀€", 9000)} {
		for _, s := range []string{want, "\ufeff" + want} {
			for _, saved := range [][]byte{[]byte(s), inUTF16(binary.LittleEndian, s), inUTF16(binary.BigEndian, s)} {
				if got, err := text.Decode(saved); err != nil || string(got) != want {
					t.Errorf("Decode(%.20q) = %.20q, %v", saved, got, err)
				}
				slow := iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(saved)))
				if err := iotest.TestReader(text.NewReader(slow), []byte(want)); err != nil {
					t.Errorf("NewReader(%.20q): %.200v", saved, err)
				}
			}
		}
	}
}

func TestInvalidUTF8IsUnchanged(t *testing.T) {
	for _, s := range []string{"\xff", "\xef\xbb", "caf\xe9", "\xed\xa0\x80", "\x1f\x8b\x08\x00", "\x00\x00\x00\x00"} {
		if got, err := io.ReadAll(text.NewReader(strings.NewReader(s))); err != nil || string(got) != s {
			t.Errorf("%q became %q, %v", s, got, err)
		}
	}
}

func TestBrokenEncodings(t *testing.T) {
	for saved, cause := range map[string]string{
		"\xff\xfea\x00b":                "cut short",
		"\xff\xfea\x00\x3d\xd8":         "surrogate pair at byte 4",
		"\xff\xfe\x3d\xd8a\x00":         "surrogate pair at byte 2",
		"\x00a\xde\x00\xd8\x3d":         "surrogate pair at byte 2",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
		"\x00\x00\xfe\xff":              "UTF-32",
		"{\x00\x00\x00":                 "UTF-32",
		"\x00\x00\x00{":                 "UTF-32",
	} {
		_, err := text.Decode([]byte(saved))
		wantError(t, err, cause)
		_, err = io.ReadAll(text.NewReader(strings.NewReader(saved)))
		wantError(t, err, cause)
	}
}

func TestReadErrorIsNotTheEnd(t *testing.T) {
	for _, before := range []string{"", "ab", "abcdef", "a\x00b\x00c", "a\x00\x3d\xd8"} {
		r := io.MultiReader(strings.NewReader(before), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := io.ReadAll(text.NewReader(r)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after %q: got %v", before, err)
		}
	}
}

func TestReadFile(t *testing.T) {
	want, path := strings.Repeat("a", 1024), filepath.Join(t.TempDir(), "args.json")
	_, err := text.ReadFile(path, 1024)
	if !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
	if err := os.WriteFile(path, inUTF16(binary.LittleEndian, "\ufeff"+want), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, limit := range []int64{1024, math.MaxInt64} {
		if got, err := text.ReadFile(path, limit); err != nil || string(got) != want {
			t.Errorf("limit %d: got %d bytes, %v", limit, len(got), err)
		}
	}
	_, err = text.ReadFile(path, 1023)
	wantError(t, err, "args.json is larger than the limit of 1023 bytes")
}

func TestSafe(t *testing.T) {
	for s, want := range map[string]string{
		`café "注文" 😀 C:\keys`:                                 `café "注文" 😀 C:\keys`,
		"\x1b[2J\r\n\t\x00\x7f":                               `\x1b[2J\r\n\t\x00\x7f`,
		"\u009b\u202e\u2066\u2028.":                           `\u009b\u202e\u2066\u2028.`,
		"a\u3164c\u034fm\u180ee\u115f\u2800\u200a":            `a\u3164c\u034fm\u180ee\u115f\u2800\u200a`,
		"ac\u200dm\ufe0fé\u200c\U000e0100":                    `ac\u200dm\ufe0fé\u200c\U000e0100`,
		"❤\ufe0f\u200d🔥 1\ufe0f\u20e3 می\u200cرو 葛\U000e0100": "❤\ufe0f\u200d🔥 1\ufe0f\u20e3 می\u200cرو 葛\U000e0100",
		"❤\ufe0f\ufe0f\ufe01 1\ufe0f":                         "❤\ufe0f" + `\ufe0f\ufe01 1\ufe0f`,
		"ac\u200bme\u00ad\ufeff\U000e0041 👩\u200d🔧":           `ac\u200bme\u00ad\ufeff\U000e0041 ` + "👩\u200d🔧",
		"\x9b\xff\ufffd":                                      `\x9b\xff` + "\ufffd",
	} {
		if got := text.Safe(s); got != want || text.Safe(got) != want {
			t.Errorf("Safe(%q) = %q, want %q", s, got, want)
		}
	}
}

func TestAnUnsetOrEndlessTimeIsRefused(t *testing.T) {
	for s, want := range map[string]string{"0001-01-01T00:00:00Z": "never set", "0001-01-01": "never set", strings.Repeat("2026", 1<<18): "too long"} {
		if _, err := text.ParseTime(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: %v", s, err)
		}
	}
}

func TestParseTime(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-12-25T00:00:00Z": {
			"2026-12-25", " 2026/12/25\r\n", "20261225", "25 Dec 2026", "25 december 2026", "25-DEC-2026",
			"Dec 25, 2026", "December 25 2026", "Dec 25,2026",
		},
		"2026-12-25T14:30:00Z": {
			"2026-12-25T14:30:00Z", "2026-12-25t14:30:00z", "2026-12-25 14:30", "2026-12-25T15:30:00+01:00",
			"2026-12-25 09:30:00 -0500", "2026-12-25 16:30:00+02", "2026/12/25 14:30 utc", "Dec 25, 2026, 2:30 pm",
		},
		"2026-01-02T03:04:05.678Z": {"2026-01-02T03:04:05.678Z", "2026-1-2 3:04:05,678"},
	} {
		for _, s := range spellings {
			if got, err := text.ParseTime(s); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("ParseTime(%q) = %v, %v", s, got, err)
			}
		}
	}
	for s, cause := range map[string]string{
		"01/02/2026": "ambiguous", "1.2.26 10:00": "ambiguous", "2026-02-30": "day out of range",
		"2026-12-25 25:00": "hour out of range", "2026-12-25 14:30 PST": "like 2026-12-25",
		"": "not a time", "1798208200": "not a time",
	} {
		_, err := text.ParseTime(s)
		wantError(t, err, cause)
	}
}
