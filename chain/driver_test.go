package chain_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/keys"
)

// folderDriver keeps the log of "test://DIR" in DIR, with no key beside it.
type folderDriver struct{ store.Driver }

func init() { store.Drivers["test"] = folderDriver{} }

func (folderDriver) Build(ctx context.Context, url string, fill func(store.Draft) error) error {
	return disk.Build(ctx, url[len("test://"):], nil, fill)
}

func (folderDriver) Open(ctx context.Context, url string) (store.Store, error) {
	return disk.Open(ctx, url[len("test://"):])
}

func TestLogAtAURLKeepsItsKeyInTheStateFolder(t *testing.T) {
	state, url := t.TempDir(), "test://"+t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	log, err := chain.Create(t.Context(), url, &chain.Options{Name: "../pay"})
	must(t, err)
	first, err := log.Key(t.Context())
	must(t, err)
	_, err = log.Rotate(t.Context(), nil)
	must(t, errors.Join(err, log.Close()))
	if _, err := chain.Create(t.Context(), url, &chain.Options{Name: "../pay"}); !errors.Is(err, store.ErrExists) {
		t.Errorf("a second Create: %v", err)
	}
	log, err = chain.Open(t.Context(), url, nil)
	must(t, err)
	_, err = log.Claim(t.Context(), payment("order", "1"))
	must(t, errors.Join(err, log.Close()))
	files, _ := filepath.Glob(filepath.Join(state, "counterfoil", "keys", "*", "*"))
	if len(files) != 2 || filepath.Base(files[0]) != "key.pem" {
		t.Fatalf("the keys are %v", files)
	}
	// A copy of the database finds its key in the same folder, and still needs the old one.
	if replaced, err := keys.Load(files[1], nil); err != nil || !first.Key.Equal(replaced.Public()) {
		t.Errorf("%s is not the key that was replaced: %v", files[1], err)
	}
}
