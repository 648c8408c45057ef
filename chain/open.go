package chain

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	mrand "math/rand/v2"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/sig"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/receipt"
)

// lockWait is how long Open waits for another process to let go of a log.
const lockWait = time.Minute

// Create makes a log in the folder dir, and opens it. It fails if one is there.
func Create(ctx context.Context, dir string, opts *Options) (*Log, error) {
	o := *cmp.Or(opts, &Options{})
	files, err := o.newKey()
	if err != nil {
		return nil, err
	}
	first, err := genesis(&o)
	if err != nil {
		return nil, err
	}
	if err := disk.Create(ctx, dir, first, files); err != nil {
		return nil, err
	}
	return Open(ctx, dir, &o)
}

// genesis returns the first batch of a new log.
func genesis(o *Options) (*store.Batch, error) {
	signer, err := sig.NewSigner(o.Signer)
	if err != nil {
		return nil, err
	}
	state, err := rules.Resume(func(string) ([]byte, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	b := &batch{state: state, signer: signer, now: o.now()}
	name := cmp.Or(o.Name, "counterfoil/"+strings.ToLower(rand.Text()[:16]))
	_, err = b.add(&receipt.Receipt{Kind: receipt.KindGenesis, Actor: o.Actor, Name: name, Key: hex.EncodeToString(signer.Public())})
	if err != nil {
		return nil, err
	}
	return b.seal()
}

// Open opens the log in the folder dir. It never makes one: see [ErrNoLog].
// If another process holds the log, Open waits for up to a minute.
func Open(ctx context.Context, dir string, opts *Options) (*Log, error) {
	o := *cmp.Or(opts, &Options{})
	st, err := openDisk(ctx, dir)
	if err != nil {
		return nil, err
	}
	ring := &keyring{dir: dir, opts: &o}
	w, err := startWriter(ctx, st, ring, &o)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return &Log{backend: w, opts: o, keys: ring}, nil
}

func openDisk(ctx context.Context, dir string) (store.Store, error) {
	giveUp := time.After(lockWait)
	for {
		st, err := disk.Open(ctx, dir)
		if err == nil {
			return st, nil
		}
		if !errors.Is(err, store.ErrLocked) {
			return nil, err
		}
		select {
		case <-time.After(5*time.Millisecond + mrand.N(20*time.Millisecond)):
		case <-giveUp:
			return nil, err
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}
