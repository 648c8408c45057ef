//go:build !linux

package disk

import "io/fs"

func surelySame(string, fs.FileInfo) bool { return false }
