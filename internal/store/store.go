// Package store says what a log needs from its storage. For a guard, "not
// found" means "go ahead and pay", so the guarantees here are stricter than a
// database's.
package store

import (
	"context"
	"errors"
)

var (
	// ErrNoLog means that there is no log at the place named.
	ErrNoLog = errors.New("no log")
	// ErrExists means that a log was to be made where one already is.
	ErrExists = errors.New("a log is already there")
	// ErrLocked means that another process holds the log.
	ErrLocked = errors.New("the log is held by another process")
	// ErrDamaged means that the store cannot be sure that it holds what was committed.
	ErrDamaged = errors.New("the log is damaged")
	// ErrFull means that a batch was refused for lack of room. Nothing was written.
	ErrFull = errors.New("the disk is full")
	// ErrTooBig means that a batch must be split. Nothing was written.
	ErrTooBig = errors.New("the batch is too big")
	// ErrStale means that the log has grown since the batch was built. Nothing was written.
	ErrStale = errors.New("another writer moved the head")
)

// A Store holds one log: its receipts, the state they imply and the bodies
// beside them. Reads may run beside each other and beside Commit, and see
// durable batches only. Commit and Reload are called by one goroutine.
//
// A read returns the bytes last committed or an error. It never returns older
// bytes, other bytes, or "absent" for something that was committed.
type Store interface {
	// Get returns a state value, or nil if there is certainly none.
	Get(ctx context.Context, key string) ([]byte, error)

	// Receipts calls fn with the export line of each receipt in [from, to), in
	// order. The line is valid only during the call. A gap is ErrDamaged.
	Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error

	// Body returns what an action stored under a digest, or nil if it is not
	// there. Receipts say which bodies must exist, so the caller judges that.
	Body(ctx context.Context, ref, digest string) ([]byte, error)

	// Commit applies all of a batch or none of it, and returns nil only when it
	// is on stable storage. After any error but ErrFull, ErrTooBig and ErrStale
	// the result is not known, and every call fails until Reload succeeds.
	Commit(ctx context.Context, b *Batch) error

	// Confirm fails if the log's place no longer holds this log, as when its folder has
	// been moved or replaced. Commit checks that too; an answer that commits nothing must
	// call Confirm. It is cheap, and may run beside anything.
	Confirm(ctx context.Context) error

	// Reload recovers by the path used at start-up. Whatever is visible
	// afterwards is durable, and includes every acknowledged batch.
	Reload(ctx context.Context) error

	Close() error
}

// A Shared store is written by other processes too, and each read crosses a network.
// Commit of a batch that holds nothing tells whether its Size is still the log's.
type Shared interface {
	Store
	// GetMany is Get for several keys at once.
	GetMany(ctx context.Context, keys []string) ([][]byte, error)
	// Lock keeps other writers out until the next Commit or Unlock, and returns
	// the log's size. It is only for fairness: Commit compares the head regardless.
	Lock(ctx context.Context) (size int64, err error)
	Unlock()
}

// A Scrubber is a store in which an erased body cannot be read, but its bytes stay
// in the files until Scrub is called.
type Scrubber interface {
	// Scrub returns once no file holds a body that was erased before the call. It
	// may run beside Commit, and opening the store finishes one that was cut short.
	Scrub(ctx context.Context) error
}

// A Batch is one transaction.
type Batch struct {
	// Size is the number of receipts that the log must hold for the batch to apply.
	Size int64
	// Lines are the new receipts, as export lines without the newline.
	Lines [][]byte
	// State holds the values that the receipts changed; nil removes one.
	State map[string][]byte
	// Bodies are the arguments, results and free text that the receipts name.
	Bodies []Body
	// Erase lists the refs whose bodies are removed, before Bodies are added.
	Erase []string
	// Opens says that the batch starts new work. A store short of room refuses
	// such batches first, so that what is already open can still be settled.
	Opens bool
}

// A Body is content kept beside the chain, per action, under its SHA-256.
type Body struct {
	Ref, Digest string
	Data        []byte
}
