//go:build unix

package fair

import (
	"os"
	"syscall"
)

// spareFiles returns how many more the process may open.
func spareFiles() int {
	const plenty = 1 << 16
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur >= plenty {
		return plenty
	}
	open, _ := os.ReadDir("/dev/fd") // none, if they cannot be counted
	return int(limit.Cur) - len(open)
}
