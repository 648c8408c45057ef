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
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/keys"
)

var (
	// ErrNoLog means that there is no log at the place named. Only [Create] makes
	// one: an empty log would allow everything again.
	ErrNoLog = store.ErrNoLog
	// ErrDamaged means that the log cannot vouch for what it holds, and so will not answer.
	ErrDamaged = store.ErrDamaged
	// ErrNoAction means that the log certainly has no action with that action_ref.
	ErrNoAction = engine.ErrNoAction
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
	// pending or unknown, that was found missing and is about to be retried, or that
	// is tagged, has failed and is about to be corrected with other content.
	// The claim is then made again. Package reconcile has one that asks the provider.
	// An error refuses such a retry or correction: the claim is answered Unknown.
	// The holder of a folder also calls its own for the claims of other processes.
	// Through a service, only the service's own is called before one.
	Reconcile func(ctx context.Context, log *Log, ref string) error
	// Clock replaces time.Now.
	Clock func() time.Time

	// AgentKey, an Ed25519 key, signs each claim and outcome as the agent's own. Once the
	// log trusts a key for an agent, it takes none of that agent's that are not signed.
	AgentKey crypto.Signer
	// Watch makes a new log a trial log, for good: every claim proceeds, and the log
	// records what it would have answered. Its export is never valid.
	Watch bool
}

// A Log is an open log. It is safe for concurrent use.
type Log engine.Log

func (l *Log) engine() *engine.Log { return (*engine.Log)(l) }

func (o *Options) engine() engine.Options {
	if o == nil {
		return engine.Options{}
	}
	out := engine.Options{Name: o.Name, Signer: o.Signer, KeyFile: o.KeyFile, Passphrase: o.Passphrase, Token: o.Token,
		Checkpoints: o.Checkpoints, Actor: o.Actor, Redact: o.Redact, Clock: o.Clock, AgentKey: o.AgentKey, Watch: o.Watch}
	if reconcile := o.Reconcile; reconcile != nil {
		out.Reconcile = func(ctx context.Context, log *engine.Log, ref string) error { return reconcile(ctx, (*Log)(log), ref) }
	}
	return out
}

// Create makes a log in a folder, and opens it. It fails if one is there.
//
// The place may be a database's URL instead. The key is then Signer or KeyFile, or
// else a new one in the user's state folder; it is never in the database.
func Create(ctx context.Context, place string, opts *Options) (*Log, error) {
	log, err := engine.Create(ctx, place, opts.engine())
	return (*Log)(log), err
}

// Open opens the log at a place. It never makes one: see [ErrNoLog].
//
// Any number of processes may open one folder. The first holds it, and answers
// the others over a socket there. When it exits or is killed another takes over,
// and only then needs the key.
//
// A URL such as https://host:8787 is a service: see [Options].Token.
func Open(ctx context.Context, place string, opts *Options) (*Log, error) {
	log, err := engine.Open(ctx, place, opts.engine())
	return (*Log)(log), err
}

// Key returns the log's first public key, which is all that an auditor needs.
func (l *Log) Key(ctx context.Context) (keys.Public, error) { return l.engine().Key(ctx) }

// Rotate hands the log to another key, with a receipt that both keys sign, and
// returns the new key. Auditors go on using the first: trust flows forward from it.
//
// next gives the key as it does for [Create]: a Signer, a KeyFile to copy into
// the log's folder, or nil for a new key there. The file is durable before the
// receipt is written, so after a crash the log opens with whichever key is current.
func (l *Log) Rotate(ctx context.Context, next *Options) (keys.Public, error) {
	return l.engine().Rotate(ctx, next.engine())
}

// Close finishes the calls that are queued and lets go of the log.
func (l *Log) Close() error { return l.engine().Close() }
