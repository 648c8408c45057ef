package engine

import (
	"bytes"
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
func keyDir(ctx context.Context, log store.Draft) (string, error) {
	state, err := rules.Load(func(key string) ([]byte, error) { return log.Get(ctx, key) })
	if err != nil {
		return "", err
	}
	base, err := disk.StateDir()
	if err != nil {
		return "", fmt.Errorf("there is no default place for the log's key (%w); name its file", err)
	}
	return filepath.Join(base, "counterfoil", "keys", fmt.Sprintf("%.100s-%.16s", url.QueryEscape(state.Head.FirstName), state.Head.FirstKey)), nil
}

// buildStore makes a log that has no folder. Its key is saved before the log that needs it exists.
func buildStore(ctx context.Context, builder store.Driver, place string, files map[string][]byte, fill func(store.Draft) error) error {
	return builder.Build(ctx, place, func(draft store.Draft) error {
		if err := fill(draft); err != nil || files == nil {
			return err
		}
		dir, err := keyDir(ctx, draft)
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err != nil {
			return err
		}
		// A key that is there may be a newer one of the same log, and its only copy.
		path := filepath.Join(dir, keyFile)
		if old, err := os.ReadFile(path); err == nil && !bytes.Equal(old, files[keyFile]) {
			return fmt.Errorf("another key file is at %s; move it aside, or give --signer", path)
		}
		return atomicfile.Write(path, files[keyFile])
	})
}

// createStore is buildStore for a new log. It wraps ErrNoLog if it is certain that none was made.
func createStore(ctx context.Context, builder store.Driver, place string, first *store.Batch, files map[string][]byte, o *Options) error {
	if o.KeyFile != "" {
		files = nil // the key stays where it is
	}
	filled := false
	err := buildStore(ctx, builder, place, files, func(draft store.Draft) error {
		filled = true
		return draft.Commit(ctx, first)
	})
	if !filled && !errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w was made: %w", store.ErrNoLog, err)
	}
	return err
}

func (l *Log) openStore(ctx context.Context, driver store.Driver, place string) error {
	st, err := driver.Open(ctx, place)
	if err != nil {
		return err
	}
	if l.keys.dir == "" { // the log has no folder of its own; see home.go
		l.keys.dir, err = keyDir(ctx, st)
		l.keys.shared = true
	}
	if err == nil || l.opts.Signer != nil || l.opts.KeyFile != "" {
		l.backend, err = startWriter(ctx, st, l.keys, &l.opts)
	}
	if err != nil {
		return errors.Join(err, st.Close())
	}
	return nil
}
