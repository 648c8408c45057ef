package engine

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
)

// grace is how long a write to another process is waited for after its context ends.
const grace = 2 * time.Second

// ensureSecret makes a claim safe to send again. If the reply is lost, the secret
// lets this call, and no other, hear the same PROCEED.
func (req *Request) ensureSecret() {
	if req.given.Secret == "" {
		req.given.Secret = rand.Text()
		req.draft.SecretDigest = canon.Sum([]byte(req.given.Secret))
	}
}

// message returns a claim for another process, which checks the arguments
// against the digest that they had here.
func (req *Request) message() api.Claim {
	claim := req.given.Claim(req.args)
	claim.ArgsDigest, claim.RepeatAfterMS = req.draft.Intent.ArgsDigest, req.window.Milliseconds()
	return claim
}

// writes are a backend's claims and appends that are on their way to another process.
type writes struct {
	mu     sync.Mutex
	closed bool
	open   sync.WaitGroup
}

// run gives fn a context that outlasts ctx a little: an authorization that nobody
// hears of would block its action.
func (w *writes) run(ctx context.Context, fn func(context.Context) error) error {
	if err := w.enter(ctx); err != nil {
		return err
	}
	defer w.open.Done()
	if ctx.Done() == nil {
		return fn(ctx)
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	err := fn(lingering)
	if err != nil && lingering.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (w *writes) enter(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w.open.Add(1)
	return nil
}

// finish refuses new writes, and waits for the others.
func (w *writes) finish() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.open.Wait()
}
