package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// Create makes a log in a folder or a database, and opens it.
func Create(ctx context.Context, place string, o Options) (*Log, error) {
	driver, err := driverOf(place)
	switch {
	case err != nil:
		return nil, err
	case isService(place):
		return nil, errors.New("a log is made where its service runs, not through a URL")
	}
	signer, files, err := o.newSigner()
	if err != nil {
		return nil, err
	}
	first, err := genesis(&o, signer)
	if err != nil {
		return nil, err
	}
	switch {
	case o.Database != "":
		err = buildWithHome(ctx, place, o.Database, files, func(d store.Draft) error { return d.Commit(ctx, first) })
	case driver != nil:
		err = createStore(ctx, driver, place, first, files, &o)
	default:
		err = disk.Create(ctx, place, first, files)
	}
	if err != nil {
		return nil, err
	}
	return Open(ctx, place, o)
}

func (o *Options) newName() string {
	return cmp.Or(o.Name, "counterfoil/"+strings.ToLower(rand.Text()[:16]))
}

// genesis returns the first batch of a new log.
func genesis(o *Options, signer *sig.Signer) (*store.Batch, error) {
	state, err := rules.Resume(func(string) ([]byte, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	b := &batch{state: state, signer: signer, now: o.now()}
	_, err = b.add(&receipt.Receipt{Kind: receipt.KindGenesis, Actor: o.Actor, Name: o.newName(), Watch: o.Watch, Key: hex.EncodeToString(signer.Public())})
	if err != nil {
		return nil, err
	}
	b.takeChanges()
	return b.sealed, b.addLines()
}

// Open opens the log in a folder, in a database or at a service.
func Open(ctx context.Context, place string, o Options) (*Log, error) {
	l := &Log{opts: o}
	l.keys, l.reconcile = &keyring{opts: &l.opts}, l.opts.Reconcile
	located, err := Locate(place)
	if err != nil {
		return nil, err
	} else if located != place {
		l.keys.dir = place
	}
	driver, err := driverOf(located)
	switch {
	case err != nil:
	case driver != nil:
		err = l.openStore(ctx, driver, located)
	case isService(place):
		l.backend, err = openRemote(ctx, place, &l.opts)
	default:
		err = l.openFolder(ctx, place)
	}
	if err != nil {
		return nil, err
	}
	if err := l.refuseIfBehind(ctx, l.backend); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func isService(place string) bool {
	return store.Scheme(place) == "http" || store.Scheme(place) == "https"
}

// mistypedURL matches what is surely meant for a database or a service, and may hold a password.
var mistypedURL = text.Pattern(`(?i)^\s*(postgres(ql)?|https?):|(^|\s)(host|dbname|password)=`)

// driverOf returns nil for a folder or a service.
func driverOf(place string) (store.Driver, error) {
	scheme := store.Scheme(place)
	driver := store.Drivers[scheme]
	switch {
	case driver == nil && scheme != "" && !isService(place):
		return nil, fmt.Errorf("this program cannot keep a log at a %.20q URL", scheme)
	case scheme == "" && mistypedURL().MatchString(place):
		return nil, errors.New("the log's place is no URL, and not likely a folder; write it as postgres://user@host/database or https://host:8787")
	}
	return driver, nil
}

// openFolder keeps to the directory that the path leads to now: for the store, the key and the socket.
func (l *Log) openFolder(ctx context.Context, dir string) (err error) {
	if l.folder, err = disk.OpenFolder(dir); err != nil {
		return err
	}
	l.keys.dir, l.keys.folder = l.folder.Path(), l.folder
	h, err := l.hold(ctx)
	switch {
	case err == nil:
		l.backend = h
		h.listen()
		return nil
	case !errors.Is(err, store.ErrLocked):
		return errors.Join(err, l.folder.Close())
	}
	f := &follower{log: l, guest: newGuest(l.folder)}
	l.backend, l.reconcile = f, f.reconcile
	if _, err := l.Head(ctx); err != nil {
		return errors.Join(err, l.Close())
	}
	return nil
}
