package disk

import (
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// surelySame reports whether a path leads to a file that is open, or false if it cannot
// tell. Unlike os.Stat it does not ask for the file's times. Once they have been read,
// Linux gives the next write a time of its own, and the next sync must store that too,
// which takes half as long again.
func surelySame(path string, open fs.FileInfo) bool {
	var now unix.Statx_t
	then, ok := open.Sys().(*syscall.Stat_t)
	dir, rest := shortcut(path)
	return ok && unix.Statx(dir, rest, 0, unix.STATX_INO, &now) == nil && now.Mask&unix.STATX_INO != 0 &&
		now.Ino == then.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == uint64(then.Dev) //nolint:unconvert // Dev has 32 bits on some processors
}

// shortcut splits a path within [Folder.Path] into the folder's descriptor and the rest.
// Both lead to the same file, but a walk through /proc is slow, and a commit makes several.
func shortcut(path string) (dir int, rest string) {
	after, within := strings.CutPrefix(path, descriptors)
	number, rest, _ := strings.Cut(after, "/")
	if dir, err := strconv.Atoi(number); within && err == nil && rest != "" {
		return dir, rest
	}
	return unix.AT_FDCWD, path
}
