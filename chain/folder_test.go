//go:build linux

package chain_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

// pair opens a log twice, as its holder and as a guest.
func pair(t *testing.T, place string) (holder, guest *chain.Log) {
	for _, log := range []**chain.Log{&holder, &guest} {
		opened, err := chain.Open(t.Context(), place, nil)
		logtest.Must(t, err)
		t.Cleanup(func() { logtest.Must(t, opened.Close()) })
		*log = opened
	}
	return holder, guest
}

func TestKeyAndSocketStayWithTheFolderWhenItsLinkIsRepointed(t *testing.T) {
	first, second := logtest.New(t), logtest.New(t)
	link := filepath.Join(t.TempDir(), "link")
	logtest.Must(t, errors.Join(first.Close(), os.Symlink(first.Dir, link)))
	holder, guest := pair(t, link)
	otherKey, err := os.ReadFile(filepath.Join(second.Dir, "key.pem"))
	logtest.Must(t, errors.Join(err, os.Remove(link), os.Symlink(second.Dir, link)))

	_, err = guest.Rotate(t.Context(), nil)
	logtest.Must(t, errors.Join(err, holder.Close()))
	_, err = guest.Claim(t.Context(), logtest.Payment("order", "1")) // as the new holder
	logtest.Must(t, errors.Join(err, guest.Close()))

	first.Restart()
	first.Expect(logtest.Payment("order", "1"), chain.Pending)
	first.Verified()
	second.Expect(logtest.Payment("order", "1"), chain.Proceed)
	key, err := os.ReadFile(filepath.Join(second.Dir, "key.pem"))
	_, socketErr := os.Stat(filepath.Join(second.Dir, "socket"))
	if string(key) != string(otherKey) || err != nil || socketErr != nil {
		t.Errorf("the other log's key or socket was touched: %v, %v", err, socketErr)
	}
}

func TestGuestDoesNotTakeOverAnOlderCopy(t *testing.T) {
	log, old := logtest.New(t), filepath.Join(t.TempDir(), "old")
	logtest.Must(t, errors.Join(log.Close(), os.CopyFS(old, os.DirFS(log.Dir))))
	holder, guest := pair(t, log.Dir)
	_, err := guest.Claim(t.Context(), logtest.Payment("order", "1"))
	logtest.Must(t, errors.Join(err, os.Rename(log.Dir, log.Dir+"-aside"), os.Rename(old, log.Dir)))
	for range 2 { // while the holder lives, and after it
		if answer, err := guest.Claim(t.Context(), logtest.Payment("order", "1")); !errors.Is(err, chain.ErrDamaged) {
			t.Errorf("got %q, %v", answer.Status, err)
		}
		logtest.Must(t, holder.Close())
	}
}
