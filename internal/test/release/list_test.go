package release

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"
)

// A listener takes a test's complaints in its place.
type listener struct {
	testing.TB
	heard string
}

func (l *listener) Errorf(format string, args ...any) { l.heard += fmt.Sprintf(format, args...) }

func TestHold(t *testing.T) {
	for _, c := range []struct{ name, recording, lines, complaint, after string }{
		{"the same", "", "c a a", "", "a\r\nc\r\n"},
		{"an addition", "", "a b c", "+ b", "a\r\nc\r\n"},
		{"a recorded addition", "1", "c b a", "", "a\nb\nc\n"},
		{"a removal", "", "a", "- c", "a\r\nc\r\n"},
		{"a change cannot be recorded", "1", "a d", "- c", "a\r\nc\r\n"},
	} {
		t.Setenv("COUNTERFOIL_RECORD_PROMISES", c.recording)
		path, l := filepath.Join(t.TempDir(), "list.txt"), &listener{TB: t}
		must(t, os.WriteFile(path, []byte("a\r\nc\r\n"), 0o600))
		Hold(l, path, strings.Fields(c.lines))
		after, err := os.ReadFile(path)
		if err != nil || string(after) != c.after || !strings.Contains(l.heard, c.complaint) || c.complaint == "" && l.heard != "" {
			t.Errorf("%s: heard %q, and the list is %q, %v", c.name, l.heard, after, err)
		}
	}
}

func TestAFlagMayBecomeRepeatable(t *testing.T) {
	t.Setenv("COUNTERFOIL_RECORD_PROMISES", "1")
	path := filepath.Join(t.TempDir(), "list.txt")
	must(t, os.WriteFile(path, []byte("p --a string\n"), 0o600))
	Hold(t, path, []string{"p --a stringslice"})
	if after, err := os.ReadFile(path); err != nil || string(after) != "p --a string\np --a stringslice\n" {
		t.Errorf("the list is %q, %v", after, err)
	}
}

func TestCommands(t *testing.T) {
	got := Commands(&cli.App{Name: "p", Commands: []*cli.Command{{Name: "c", Hidden: true, Flags: []cli.Flag{
		&cli.DurationFlag{Name: "wait", Aliases: []string{"w"}, EnvVars: []string{"WAIT"}, Value: time.Minute, Hidden: true},
		&cli.StringSliceFlag{Name: "key", Value: cli.NewStringSlice("a")},
	}}}})
	want := []string{"p", "p c", "p c --wait duration = 1m0s", "p c --wait alias w", "p c --wait variable WAIT", "p c --key stringslice = [a]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
