// Package chain guards actions that must not run twice, and keeps the signed,
// append-only log that proves what was allowed and what happened.
//
// [Log.Do] is the main call. It claims an intent, runs a function only once the
// authorization is on stable storage, and records the outcome. A retry of the
// same intent gets the recorded result. When the outcome is not known, retries
// are refused until the provider's record or a person settles it.
//
// [Log.Claim] and [Log.Settle] are the two halves of Do, for work that does not
// fit in one function.
package chain

import (
	"context"
	"crypto"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	// ErrNoLog means that there is no log at the place named. Only [Create] makes
	// one: an empty log would allow everything again.
	ErrNoLog = store.ErrNoLog
	// ErrDamaged means that the log cannot vouch for what it holds, and so will not answer.
	ErrDamaged = store.ErrDamaged
	// ErrNoAction means that the log certainly has no action with that action_ref.
	ErrNoAction error = &receipt.Error{Code: "no_action", Cause: "no such action"}

	errClosed = fmt.Errorf("the log is closed: %w", fs.ErrClosed)
)

// Options adjust [Create] and [Open]. The zero value, or nil, keeps a key in the
// log's folder.
type Options struct {
	// Name names a new log and its key. The default is random.
	Name string

	// Signer is an Ed25519 key that is kept elsewhere, such as in an HSM.
	Signer crypto.Signer
	// KeyFile is a PKCS#8 or OpenSSH private key. Create keeps a copy of the file
	// in the log's folder; Open uses it in place of that copy.
	KeyFile string
	// Passphrase unlocks an encrypted key file.
	Passphrase []byte

	// Token is the credential for a service, which holds the key in place of this
	// process. Its role decides which calls are allowed, and its name is the actor.
	Token string

	// Checkpoints are signed notes taken from the log earlier. Open fails with
	// [ErrDamaged] unless the log extends each, or has declared it lost: a folder or
	// database that was put back to an earlier time has forgotten payments.
	Checkpoints [][]byte

	// Actor is recorded as who asked for each receipt, unless a call names another.
	Actor string
	// Redact rewrites each result, and the text of each error or reason given with
	// an outcome, before it is digested and stored. A replay gets what it returns.
	Redact func([]byte) []byte
	// Reconcile, if set, is called with the action that blocks a claim by being
	// pending or unknown, or that was found missing and is about to be retried.
	// The claim is then made again. Package reconcile has one that asks the provider.
	// An error refuses the retry of what was missing: the claim is answered Unknown.
	// The holder of a folder also calls its own for the claims of other processes.
	// Through a service, only the service's own is called before such a retry.
	Reconcile func(ctx context.Context, log *Log, ref string) error
	// Clock replaces time.Now.
	Clock func() time.Time
}

// A Log is an open log. It is safe for concurrent use.
type Log struct {
	backend backend
	service *remote // the backend, if it is one
	opts    Options
	keys    *keyring
	flights sync.Map // fingerprint to *flight

	reconcile func(context.Context, *Log, string) error // opts.Reconcile as it was given
}

// A backend is where a Log's calls are answered. Everything else is built on it.
type backend interface {
	claim(ctx context.Context, req *request) (Answer, error)
	// append signs a draft of any kind but those that answer a claim.
	append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (appended, error)
	checkpoint(ctx context.Context) ([]byte, error)

	// The reads of store.Store.
	Get(ctx context.Context, key string) ([]byte, error)
	Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error
	Body(ctx context.Context, ref, digest string) ([]byte, error)
	Close() error
}

// state returns a reader's view of the records. It sees durable receipts only.
func (l *Log) state(ctx context.Context) (*rules.State, error) {
	return rules.Load(func(key string) ([]byte, error) { return l.backend.Get(ctx, key) })
}

// Key returns the log's first public key, which is all that an auditor needs.
func (l *Log) Key(ctx context.Context) (keys.Public, error) {
	if l.service != nil {
		return l.service.key, nil
	}
	state, err := l.state(ctx)
	if err != nil {
		return keys.Public{}, err
	}
	return keys.Public{Name: state.Head.FirstName, Key: rules.PublicKey(state.Head.FirstKey)}, nil
}

// Close finishes the calls that are queued and lets go of the log.
func (l *Log) Close() error { return l.backend.Close() }

// now returns the time as a receipt holds it.
func (o *Options) now() time.Time {
	clock := o.Clock
	if clock == nil {
		clock = time.Now
	}
	return clock().UTC().Truncate(time.Millisecond)
}
