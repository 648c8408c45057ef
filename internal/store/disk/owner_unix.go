//go:build unix

package disk

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// checkOwner refuses a log that belongs to another user. Even to read it, Badger makes
// new files, and the owner could not open those that root had made.
func checkOwner(dir string) error {
	info, err := os.Stat(filepath.Join(dir, formatFile))
	if err != nil { // a log that has lost it can still be repaired
		info, err = os.Stat(filepath.Join(dir, badgerDir))
	}
	if err != nil || ownerOf(info) == os.Geteuid() {
		return nil
	}
	// Some volumes show one owner for every file, whoever made it.
	probe, err := os.CreateTemp(dir, atomicfile.DraftPrefix+indexFile+"-")
	if err != nil {
		return err
	}
	made, err := probe.Stat()
	if _, _ = probe.Close(), os.Remove(probe.Name()); err != nil || ownerOf(made) == ownerOf(info) {
		return err
	}
	uid := strconv.Itoa(ownerOf(info))
	name := "'#" + uid + "'"
	if u, err := user.LookupId(uid); err == nil {
		name = u.Username
	}
	return &reworded{fmt.Sprintf("the log at %s belongs to the user %s, who could not open the files that this process would add; "+
		"run it as that user (sudo -u %[2]s …), or give the whole folder to this one (chown -R)", dir, name), fs.ErrPermission}
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
