package disk

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
)

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
}

func point(t *testing.T, link, target string) {
	t.Helper()
	_ = os.Remove(link)
	must(t, os.Symlink(target, link))
}

func wantUntouched(t *testing.T, dir string, before image) {
	t.Helper()
	if !maps.EqualFunc(before, snapshot(t, dir), slices.Equal) {
		t.Errorf("the files in %s were changed", dir)
	}
}

func TestLinkPointedAtAnotherLog(t *testing.T) {
	needLinux(t)
	first, m := newLog(t)
	second, _ := newLog(t)
	link, before := filepath.Join(t.TempDir(), "link"), snapshot(t, second)
	point(t, link, first)
	s := open(t, link)
	extend(t, s, m, 20)
	point(t, link, second)
	extend(t, s, m, 80) // with large bodies, erasures and a larger index
	must(t, errors.Join(s.Scrub(t.Context()), s.Reload(t.Context()), s.Close()))
	compare(t, open(t, first), m)
	wantUntouched(t, second, before)
}

func TestLinkPointedAtACopy(t *testing.T) {
	needLinux(t)
	dir, m := newLog(t)
	link, old := filepath.Join(t.TempDir(), "link"), snapshot(t, dir).restore(t)
	point(t, link, dir)
	s := open(t, link)
	extend(t, s, m, 3)
	point(t, link, old)
	wantError(t, s.Commit(t.Context(), m.Next()), errReplaced)
	must(t, s.Close())
	compare(t, open(t, dir), m)
}

func TestReplacedLogIsRefused(t *testing.T) {
	needLinux(t)
	everything := func(dir string) []string { return glob(t, dir, "*") }
	// Each takes the log away, and returns where its files are now, if they still exist.
	for name, takeAway := range map[string]func(t *testing.T, dir, aside string) string{
		"moved":   func(t *testing.T, dir, aside string) string { must(t, os.Rename(dir, aside)); return aside },
		"removed": func(t *testing.T, dir, _ string) string { must(t, os.RemoveAll(dir)); return "" },
		"parent moved": func(t *testing.T, dir, aside string) string {
			must(t, os.Rename(filepath.Dir(dir), aside))
			return filepath.Join(aside, filepath.Base(dir))
		},
		"emptied": func(t *testing.T, dir, _ string) string {
			for _, path := range everything(dir) {
				must(t, os.RemoveAll(path))
			}
			return ""
		},
		"contents moved": func(t *testing.T, dir, aside string) string {
			must(t, os.Mkdir(aside, 0o700))
			for _, path := range everything(dir) {
				must(t, os.Rename(path, filepath.Join(aside, filepath.Base(path))))
			}
			return aside
		},
		"database removed": func(t *testing.T, dir, _ string) string {
			must(t, os.RemoveAll(filepath.Join(dir, badgerDir)))
			return ""
		},
		"written over": func(*testing.T, string, string) string { return "" },
	} {
		for _, putBack := range []bool{true, false} {
			if name == "written over" && !putBack {
				continue
			}
			t.Run(name, func(t *testing.T) {
				dir, m := newLog(t)
				old := snapshot(t, dir)
				s := open(t, dir)
				extend(t, s, m, 5)
				must(t, s.Confirm(t.Context()))
				now := takeAway(t, dir, filepath.Join(t.TempDir(), "aside"))
				if putBack {
					old.restoreTo(t, dir)
					old = snapshot(t, dir)
				}
				err := s.Confirm(t.Context())
				if wantError(t, err, store.ErrDamaged); !strings.Contains(err.Error(), dir) {
					t.Errorf("the folder is not named in: %v", err)
				}
				_, err = s.Get(t.Context(), "head")
				for _, err := range []error{err, s.Commit(t.Context(), m.Next()), s.Scrub(t.Context()), s.Reload(t.Context())} {
					wantError(t, err, errReplaced)
				}
				must(t, s.Close())
				if putBack {
					wantUntouched(t, dir, old)
				}
				if now != "" {
					compare(t, open(t, now), m)
				}
			})
		}
	}
}

func TestFolderMovedBackStaysRefused(t *testing.T) {
	needLinux(t)
	dir, m := newLog(t)
	s := open(t, dir)
	must(t, os.Rename(dir, dir+"-aside"))
	wantError(t, s.Commit(t.Context(), m.Next()), errReplaced)
	must(t, os.Rename(dir+"-aside", dir))
	wantError(t, s.Commit(t.Context(), m.Next()), errReplaced)
}

func TestDeletedWriteAheadLogLosesNothing(t *testing.T) {
	needLinux(t)
	dir, m := newLog(t)
	s := open(t, dir)
	extend(t, s, m, 3)
	must(t, os.Remove(glob(t, dir, "db/*.mem")[0]))
	b := m.Next()
	if s.Commit(t.Context(), b) == nil {
		t.Fatal("a commit to a deleted file was acknowledged")
	}
	must(t, s.Reload(t.Context()))
	m.Apply(b)
	compare(t, open(t, snapshot(t, dir).restore(t)), m)
}

func TestRootLeavesAnotherUsersLogAlone(t *testing.T) {
	if needLinux(t); os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir, _ := newLog(t)
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, 65534, 65534))
	}))
	before := snapshot(t, dir)
	_, err := Open(t.Context(), dir)
	if wantError(t, err, fs.ErrPermission); !strings.Contains(err.Error(), "sudo -u ") || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
	wantError(t, Rebuild(t.Context(), dir, nil), fs.ErrPermission)
	wantUntouched(t, dir, before)
}
