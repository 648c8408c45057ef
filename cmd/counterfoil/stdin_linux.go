package main

import (
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// inputWaits reports whether a pipe or a file on stdin holds bytes that nobody has read.
func inputWaits() bool {
	n, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCINQ)
	return err == nil && n > 0 && !term.IsTerminal(unix.Stdin)
}
