// Package release holds each release to the promises of docs/compatibility.md.
// The folder promised has lists of what must not change, and testdata has the
// files that each version wrote.
package release

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Recording reports whether make promises is running.
func Recording() bool { return os.Getenv("COUNTERFOIL_RECORD_PROMISES") != "" }

// Hold fails the test unless lines are just those of the list in that file. Under
// make promises it first adds the new ones. Nothing takes a line away.
func Hold(t testing.TB, path string, lines []string) {
	t.Helper()
	if len(lines) == 0 {
		t.Fatalf("found nothing to compare with %s", path)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !Recording() {
		t.Skipf("there is no %s; run make promises", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	// A flag that may now be repeated can still be given once.
	for _, line := range promised {
		if strings.HasSuffix(line, " string") && slices.Contains(lines, line+"slice") {
			lines = append(slices.Clip(lines), line)
		}
	}
	gone, added := without(promised, lines), without(lines, promised)
	if len(gone) > 0 {
		t.Errorf("%s promises these, which are gone or have changed:\n- %s", filepath.Base(path), strings.Join(gone, "\n- "))
	}
	switch {
	case len(added) == 0:
	case len(gone) > 0 || !Recording():
		t.Errorf("%s lacks these; to keep them for ever, run make promises:\n+ %s", filepath.Base(path), strings.Join(added, "\n+ "))
	default:
		list := strings.Join(without(lines, nil), "\n") + "\n"
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(list), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

// without returns the lines that are not among the others, sorted and once each.
func without(lines, others []string) []string {
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	return slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(others, line) })
}
