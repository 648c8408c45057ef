//go:build torture && linux

package torture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A watch follows what is done to a log's files. An event is a name after "+"
// (made), "-" (removed) or "~" (anything else).
type watch struct {
	file *os.File
	fd   int
	seen []string
}

func newWatch(t *testing.T, dir string) *watch {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	must(t, err)
	for _, path := range []string{dir, filepath.Join(dir, "db")} {
		_, err := unix.InotifyAddWatch(fd, path, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_MODIFY|unix.IN_CLOSE_WRITE)
		must(t, err)
	}
	return &watch{file: os.NewFile(uintptr(fd), "inotify"), fd: fd}
}

func (w *watch) note(events []byte) {
	for len(events) > 0 {
		mask, end := binary.NativeEndian.Uint32(events[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(events[12:])
		mark := "~"
		if mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 {
			mark = "+"
		} else if mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0 {
			mark = "-"
		}
		w.seen, events = append(w.seen, mark+string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))), events[end:]
	}
}

// since returns the events from the first one that contains mark.
func (w *watch) since(mark string) []string {
	for i, event := range w.seen {
		if strings.Contains(event, mark) {
			return w.seen[i:]
		}
	}
	return nil
}

func (w *watch) saw(mark string) bool { return len(w.since(mark)) > 0 }

// await returns n events after one that contains mark, or when the folder has gone quiet.
func (w *watch) await(mark string, n int) {
	buffer := make([]byte, 16<<10)
	for len(w.since(mark)) <= n {
		quiet := 10 * time.Second
		if w.saw(mark) {
			quiet = 300 * time.Millisecond
		}
		_ = w.file.SetReadDeadline(time.Now().Add(quiet))
		size, err := w.file.Read(buffer)
		if err != nil {
			return
		}
		w.note(buffer[:size])
	}
}

// drain takes the events that are already queued.
func (w *watch) drain() {
	buffer := make([]byte, 16<<10)
	for {
		if size, err := unix.Read(w.fd, buffer); err == nil {
			w.note(buffer[:size])
		} else if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (w *watch) close() {
	w.drain()
	_ = w.file.Close()
}
