//go:build unix

package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/counterfoil/counterfoil/internal/store"
)

// lock takes the folder itself, since a lock file could be deleted while held.
func lock(dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = store.ErrLocked
		}
		return nil, fmt.Errorf("%w: %s", err, dir)
	}
	return func() {
		// Closing alone would leave the lock with a child that has forked but not yet run.
		_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
		_ = f.Close()
	}, nil
}

func volumeFree(dir string) (int64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(dir, &st)
	return int64(min(float64(st.Bavail)*float64(st.Bsize), 1<<62)), err
}
