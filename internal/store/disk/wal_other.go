//go:build !linux

package disk

import "os"

// Only Badger can sync its own map here.
func badgerSyncs() bool { return true }

// syncWAL adds the flush of the drive's cache, which on macOS Badger's sync omits.
func syncWAL(f *os.File) error { return f.Sync() }

func warmWAL(*os.File) {}

func fillWAL(*os.File) error { return nil }
