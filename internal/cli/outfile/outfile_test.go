package outfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/counterfoil/counterfoil/internal/cli/outfile"
)

const (
	key    = "-----BEGIN PRIVATE KEY-----\nMC4C\n-----END PRIVATE KEY-----\n"
	backup = "counterfoil backup 1\n"
)

// replace tries to write "new" over a file, and returns what the file then holds.
func replace(t *testing.T, open func(string) (*outfile.File, error), earlier string, fault error) (string, error) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := os.WriteFile(path, []byte(earlier), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := open(path)
	if err == nil {
		_, _ = io.WriteString(f, "new")
		err = f.Commit(fault)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
	now, _ := os.ReadFile(path)
	return string(now), err
}

func TestKeysAndBackupsAreSpared(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key)
	for _, earlier := range []string{key, utf16, "Bag Attributes\r\n  " + key, `KEY="` + key, strings.ReplaceAll(key, "PRIVATE", "OPENSSH PRIVATE"), backup} {
		if now, err := replace(t, outfile.New, earlier, nil); now != earlier || err == nil {
			t.Errorf("%q became %q: %v", earlier, now, err)
		}
	}
	if now, err := replace(t, outfile.NewBackup, "notes", nil); now != "notes" || err == nil {
		t.Errorf("a backup replaced another file: %v", err)
	}
}

func TestWholeOrNotAtAll(t *testing.T) {
	for _, earlier := range []string{"", "old", `{"scope":"` + key[:27] + `"}`} {
		if now, err := replace(t, outfile.New, earlier, nil); now != "new" || err != nil {
			t.Errorf("%q became %q: %v", earlier, now, err)
		}
	}
	if now, err := replace(t, outfile.NewBackup, backup, nil); now != "new" || err != nil {
		t.Errorf("a backup became %q: %v", now, err)
	}
	if now, err := replace(t, outfile.New, "old", io.ErrShortWrite); now != "old" || !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failed write left %q: %v", now, err)
	}
}
