package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Error is an error on its way to another process.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// The codes that are not those of a [receipt.Error].
const (
	Unauthorized = "unauthorized"
	Forbidden    = "forbidden"
	NoRoute      = "no_route"
	BadMethod    = "bad_method"
	RateLimited  = "rate_limited"
	Unavailable  = "unavailable"
	Internal     = "internal"
	Damaged      = "damaged"
	Full         = "disk_full"
)

// faults are the HTTP statuses of the errors that are no verdict on what was sent.
var faults = map[string]int{
	Unauthorized: http.StatusUnauthorized, Forbidden: http.StatusForbidden, NoRoute: http.StatusNotFound,
	BadMethod: http.StatusMethodNotAllowed, RateLimited: http.StatusTooManyRequests, Unavailable: http.StatusServiceUnavailable,
	Internal: http.StatusInternalServerError, Damaged: http.StatusInternalServerError, Full: http.StatusInternalServerError,
}

// Errorf returns an Error with a code.
func Errorf(code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// BadRequest returns the error for input that cannot be read.
func BadRequest(format string, args ...any) error { return Errorf("bad_request", format, args...) }

// ErrorOf makes any error ready to send.
func ErrorOf(err error) *Error {
	out := &Error{Internal, err.Error()}
	if e, ok := errors.AsType[*Error](err); ok {
		out.Code = e.Code
	} else if e, ok := errors.AsType[*receipt.Error](err); ok {
		out.Code = e.Code
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		out.Code = Damaged
	case errors.Is(err, store.ErrFull):
		out.Code = Full
	case errors.Is(err, fs.ErrClosed) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		out.Code = Unavailable
	}
	return out
}

func (e *Error) Error() string { return e.Message }

// Unwrap gives back what callers test for, as if the log were in their process.
func (e *Error) Unwrap() error {
	switch {
	case e.Code == Damaged:
		return store.ErrDamaged
	case e.Code == Full:
		return store.ErrFull
	case faults[e.Code] != 0:
		return nil
	}
	return &receipt.Error{Code: e.Code, Cause: e.Message}
}

// Status returns the HTTP status. It is never 409, which carries answers.
func (e *Error) Status() int {
	switch e.Code {
	case "bad_request", "bad_receipt", "bad_digest", "OUT_OF_PROFILE_DOMAIN":
		return http.StatusBadRequest
	case "no_action", "no_authorization", "no_mandate", NoBody:
		return http.StatusNotFound
	case "too_large":
		return http.StatusRequestEntityTooLarge
	}
	if status, ok := faults[e.Code]; ok {
		return status
	}
	return http.StatusUnprocessableEntity
}
