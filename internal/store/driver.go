package store

import (
	"context"
	"strings"
)

// A Driver keeps logs at the URLs of one scheme. Several processes may open one
// such log at once: [ErrStale] orders their commits.
type Driver interface {
	// Create makes a log that holds the first batch, or returns ErrExists.
	Create(ctx context.Context, url string, first *Batch) error
	// Open returns ErrNoLog if there is none.
	Open(ctx context.Context, url string) (Store, error)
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
