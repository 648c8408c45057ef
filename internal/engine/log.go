// Package engine keeps a log: it orders and signs the receipts, stores them, and
// answers questions about them. Package chain is its public face, and documents
// the types and methods that the two share. Our own packages reach the engine of
// a *chain.Log by converting it: (*engine.Log)(log).
package engine

import (
	"context"
	"crypto"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	// ErrNoAction means that the log certainly has no such action.
	ErrNoAction error = &receipt.Error{Code: "no_action", Cause: "no such action"}

	errClosed = fmt.Errorf("the log is closed: %w", fs.ErrClosed)
)

// Options are those of chain.Options.
type Options struct {
	Name        string
	Signer      crypto.Signer
	KeyFile     string
	Passphrase  []byte
	Token       string
	Checkpoints [][]byte
	Actor       string
	Redact      func([]byte) []byte
	Reconcile   func(ctx context.Context, log *Log, ref string) error
	Clock       func() time.Time
	AgentKey    crypto.Signer
	Watch       bool
	// Database, for a new log, is where to keep its receipts. The place is then its home: see home.go.
	Database string
}

// A Log is an open log. It is safe for concurrent use.
type Log struct {
	backend   backend
	opts      Options
	keys      *keyring
	folder    *disk.Folder           // if the log is in one
	flights   sync.Map               // fingerprint to *Flight
	firstName atomic.Pointer[string] // for which an agent signs; see name
	// reconcile is asked about an action that blocks a claim. It is opts.Reconcile
	// and, where another process holds the folder, that process's too.
	reconcile func(context.Context, *Log, string) error
}

// A backend is where a Log's calls are answered: by the writer in this process,
// by the process that holds the folder, or by a service.
type backend interface {
	claim(ctx context.Context, req *Request) (Answer, error)
	// append signs a draft of any kind but those that answer a claim.
	append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (api.Appended, error)
	checkpoint(ctx context.Context) ([]byte, error)
	// ask answers a question where the records are. See question.go.
	ask(ctx context.Context, in *inquiry) error

	source
	Close() error
}

// A source reads receipts and bodies, as a store.Store does.
type source interface {
	Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error
	Body(ctx context.Context, ref, digest string) ([]byte, error)
}

// A keeper is a backend that has the log's folder or database, as backup, checking and erasure need.
type keeper interface {
	backend
	// Get returns a raw state record. Only a program of this very version can read one.
	Get(ctx context.Context, key string) ([]byte, error)
	// erase signs many erasures, and then scrubs the files once.
	erase(ctx context.Context, drafts []receipt.Receipt) error
}

var _, _ keeper = (*writer)(nil), (*follower)(nil)

// Close finishes the calls that are queued and lets go of the log.
func (l *Log) Close() error {
	err := l.backend.Close()
	if l.folder != nil {
		_ = l.folder.Close() // it was only read, and may be closed already
	}
	return err
}

// Now returns the log's time.
func (l *Log) Now() time.Time { return l.opts.now() }

// now returns the time as a receipt holds it.
func (o *Options) now() time.Time {
	clock := o.Clock
	if clock == nil {
		clock = time.Now
	}
	return clock().UTC().Truncate(time.Millisecond)
}
