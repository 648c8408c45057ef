package disk

import (
	"os"
	"path/filepath"
	"time"
)

// Written returns when the log in dir last took a commit, without opening it. It returns
// the zero time if dir holds no receipts.
func Written(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, headFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
