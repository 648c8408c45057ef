//go:build unix

package atomicfile

import (
	"os"
	"syscall"
)

// OwnLike gives a draft the owner and group of another file, as far as this process may.
// Otherwise a command run with sudo would leave a file that the service cannot read.
func OwnLike(draft *os.File, model string) {
	if info, err := os.Stat(model); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if draft.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = draft.Chown(-1, int(owner.Gid)) // only root may give a file away
		}
	}
}
