package disk

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsKnownFromItsFoldersDescriptor(t *testing.T) {
	dir := t.TempDir()
	f, err := OpenFolder(dir)
	must(t, err)
	defer func() { _ = f.Close() }()
	path := filepath.Join(f.Path(), "a")
	must(t, os.WriteFile(path, nil, 0o600))
	info, err := os.Stat(path)
	must(t, err)
	if !surelySame(path, info) || !surelySame(f.Path(), f.info) || !surelySame(filepath.Join(dir, "a"), info) {
		t.Error("a file that is in its place was not known")
	}
	must(t, os.Rename(path, filepath.Join(dir, "b")))
	must(t, os.WriteFile(path, nil, 0o600))
	if surelySame(path, info) {
		t.Error("another file was taken for it")
	}
}
