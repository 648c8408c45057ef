package engine

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// keyDir returns where a log with no folder keeps its key. Names need not be
// unique, so the first key is part of it.
func keyDir(records rules.Source) (string, error) {
	state, err := rules.Load(records)
	if err != nil {
		return "", err
	}
	base, err := disk.StateDir()
	if err != nil {
		return "", fmt.Errorf("there is no default place for the log's key (%w); name its file", err)
	}
	return filepath.Join(base, "counterfoil", "keys", fmt.Sprintf("%.100s-%.16s", url.QueryEscape(state.Head.FirstName), state.Head.FirstKey)), nil
}

// createStore saves a new key before the log that needs it exists.
func createStore(ctx context.Context, driver store.Driver, place string, first *store.Batch, files map[string][]byte, o *Options) error {
	if files == nil || o.KeyFile != "" {
		return driver.Create(ctx, place, first)
	}
	dir, err := keyDir(func(key string) ([]byte, error) { return first.State[key], nil })
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = atomicfile.Write(filepath.Join(dir, keyFile), files[keyFile])
	}
	if err != nil {
		return err
	}
	// After any other error the log may have been made, and the key is its only copy.
	if err = driver.Create(ctx, place, first); errors.Is(err, store.ErrExists) || errors.Is(err, store.ErrNoLog) {
		_ = os.RemoveAll(dir)
	}
	return err
}

func (l *Log) openStore(ctx context.Context, driver store.Driver, place string) error {
	st, err := driver.Open(ctx, place)
	if err != nil {
		return err
	}
	if l.keys.dir == "" { // the log has no folder of its own; see home.go
		l.keys.dir, err = keyDir(func(key string) ([]byte, error) { return st.Get(ctx, key) })
	}
	if err == nil || l.opts.Signer != nil || l.opts.KeyFile != "" {
		l.backend, err = startWriter(ctx, st, l.keys, &l.opts)
	}
	if err != nil {
		return errors.Join(err, st.Close())
	}
	return nil
}
