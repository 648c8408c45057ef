//go:build unix

package mcp

import (
	"cmp"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

// lingering starts a server that leaves a child behind, and returns a pipe that
// ends when every process that it started has.
func lingering(t *testing.T, script string) (Server, *os.File) {
	held, holder, err := os.Pipe()
	logtest.Must(t, err)
	server, err := Start([]string{"sh", "-c", script}, holder)
	logtest.Must(t, cmp.Or(err, holder.Close(), held.SetReadDeadline(time.Now().Add(30*time.Second))))
	_, err = held.Read(make([]byte, 16))
	logtest.Must(t, err)
	return server, held
}

func TestAllThatWeStartedEnds(t *testing.T) {
	for name, script := range map[string]string{
		"under sh":        `sleep 60 & echo up >&2; wait`,
		"deaf to SIGTERM": `trap '' TERM; sleep 60 & echo up >&2; wait`,
		"left behind":     `sleep 60 >/dev/null & echo up >&2; read _`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, held := lingering(t, script)
			go func() { _, _ = server.read() }()
			_ = server.Close()
			_, err := io.ReadAll(held)
			logtest.Must(t, err)
		})
	}
	t.Run("a helper hides the server's exit", func(t *testing.T) {
		t.Parallel()
		server, _ := lingering(t, `sleep 60 & echo up >&2`)
		defer func() { _ = server.Close() }()
		logtest.Must(t, server.(*process).stdout.SetReadDeadline(time.Now().Add(30*time.Second)))
		if _, err := server.read(); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	})
}
