package chain_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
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
	_, err = log.Rotate(t.Context(), nil)
	must(t, errors.Join(err, log.Close()))
	if _, err := chain.Create(t.Context(), url, &chain.Options{Name: "../pay"}); !errors.Is(err, store.ErrExists) {
		t.Errorf("a second Create: %v", err)
	}
	log, err = chain.Open(t.Context(), url, nil)
	must(t, err)
	_, err = log.Claim(t.Context(), payment("order", "1"))
	must(t, errors.Join(err, log.Close()))
	if files, _ := filepath.Glob(filepath.Join(state, "counterfoil", "keys", "*", "*")); len(files) != 1 {
		t.Errorf("the keys are %v", files)
	}
}
