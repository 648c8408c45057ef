package disk

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Badger's SyncWrites flushes the disk twice a commit, once for a value log that
// we never use. On Linux a sync of the file covers Badger's map of it, so we
// sync the write-ahead log ourselves, if we know which file that is.
func badgerSyncs() bool { return !knownBadger }

func syncWAL(f *os.File) error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); err != unix.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}

// warmWAL has the kernel cache the file in single pages. Left to read ahead for
// the map, it uses units of up to 2 MiB, and each sync writes a whole one.
func warmWAL(f *os.File) {
	const step = 128 << 10 // the kernel may cut a longer request short
	for at := int64(0); at < memTableSize; at += step {
		_ = unix.Fadvise(int(f.Fd()), at, step, unix.FADV_WILLNEED)
	}
}

// fillWAL writes the file back over itself, holes and all. A sync that need not give
// the file new blocks takes a third less time, which repays this if commits are small.
func fillWAL(f *os.File) error {
	_, err := io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(f, 0, memTableSize))
	return err
}
