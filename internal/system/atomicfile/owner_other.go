//go:build !unix

package atomicfile

import "os"

// OwnLike does nothing: here a new file takes its permissions from its folder.
func OwnLike(*os.File, string) {}
