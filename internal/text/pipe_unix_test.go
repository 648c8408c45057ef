//go:build unix

package text_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/counterfoil/counterfoil/internal/text"
)

func TestReadFileStopsOnAnEndlessPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() {
		pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
		for err == nil {
			_, err = pipe.WriteString("more text\n")
		}
		_ = pipe.Close()
	}()
	_, err := text.ReadFile(path, 4096)
	wantError(t, err, "limit of 4 KiB")
}
