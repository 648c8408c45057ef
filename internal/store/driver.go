package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A Driver keeps logs at the URLs of one scheme. Several processes may open one
// such log at once: [ErrStale] orders their commits.
type Driver interface {
	// Open returns ErrNoLog if there is none.
	Open(ctx context.Context, url string) (Store, error)
	// Build makes a log of any size, or returns ErrExists. The log exists only if fill succeeds.
	Build(ctx context.Context, url string, fill func(Draft) error) error
	// Rebuild replaces a log's state and bodies, all at once, with those that fill
	// commits. Fill must commit the same receipts again.
	Rebuild(ctx context.Context, url string, fill func(Remains, Draft) error) error
}

// A Draft is a log being made, which nobody else can open.
type Draft interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Commit(ctx context.Context, b *Batch) error
}

// Remains are what can still be read of a damaged log. Body may return one that was
// erased, and may return nil with no error for one that was lost.
type Remains interface {
	// Size is the number of receipts that the log must hold to have lost none.
	Size() int64
	Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error
	Body(ctx context.Context, ref, digest string) ([]byte, error)
}

var logName = text.Pattern(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// CheckName refuses a name that could not stand, as it is, in a URL and as a folder's name.
func CheckName(name string) error {
	if !logName().MatchString(name) {
		return fmt.Errorf("%.70q cannot name a log: use 1 to 63 of a-z, 0-9, - and _, and begin with a letter or a digit", name)
	}
	return nil
}

// Drivers holds them by scheme, in lower case. Only init functions add to it.
var Drivers = map[string]Driver{}

// Scheme returns that of a URL in lower case, or "" for a folder.
func Scheme(place string) string {
	scheme, _, found := strings.Cut(place, "://")
	if !found || len(scheme) < 2 || strings.ContainsAny(scheme, `/\`) { // one letter is a drive
		return ""
	}
	return strings.ToLower(scheme)
}
