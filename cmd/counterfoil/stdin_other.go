//go:build !linux

package main

// inputWaits can tell only on Linux.
func inputWaits() bool { return false }
