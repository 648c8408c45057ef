package inside

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/counterfoil/counterfoil/internal/store"
)

// ErrBehind is the damage that no repair undoes: outsiders have seen receipts that the log lacks.
var ErrBehind = fmt.Errorf("%w, and may have forgotten payments", store.ErrDamaged)

// CarriedOver is the event of a presumption whose action was really attempted, in an earlier log.
const CarriedOver = "carried_over"

// Upkeep is the operator's work on a whole log. Each log is a *chain.Log, and each
// opts a *chain.Options. Package chain sets it, and describes each function.
var Upkeep struct {
	Backup    func(ctx context.Context, log any, w io.Writer, key []byte) (receipts int64, err error)
	Restore   func(ctx context.Context, place string, opts any, from Restoration) (Rebuilt, error)
	CarryOver func(ctx context.Context, place string, opts any, old string) (Rebuilt, error)
	Check     func(ctx context.Context, log any) (Checked, error)
	Repair    func(ctx context.Context, place string, opts any) (Rebuilt, error)
	Erase     func(ctx context.Context, log any, what Erasure) (Erased, error)
}

// A Restoration says what to restore.
type Restoration struct {
	Backup  io.Reader // or an export
	CatchUp io.Reader // a later export or backup, or nil
	// Lost is a checkpoint that the log cannot extend, so that it goes on under Options.Name.
	Lost []byte
	// Hold sets the hold even on a log that was sealed.
	Hold   bool
	Reason string
}

// Rebuilt describes a log that has been restored or repaired.
type Rebuilt struct {
	Receipts int64
	// DigestOnly counts the results that were kept once, and are not there now.
	DigestOnly int64
	// LeftOut are the actions that could not be carried over to a new log.
	LeftOut []string
	// HeldSince is zero unless the log is on hold.
	HeldSince time.Time
}

// Checked counts what a check compared.
type Checked struct {
	Receipts int64 `json:"receipts"`
	Records  int64 `json:"records"`
	Bodies   int64 `json:"bodies"`
}

// An Erasure picks what to erase: what matches every field that is set.
type Erasure struct {
	// Refs are action_refs, fingerprints of requests or hashes of other receipts.
	Refs         []string
	Agent, Scope string
	// Before picks those to which nothing has been added since.
	Before      time.Time
	Code, Actor string
	DryRun      bool
	// Matches, if set, picks only those with a body for which it is true.
	Matches func(body []byte) bool
}

// Erased lists what was erased, and the open actions that were left alone.
type Erased struct{ Refs, Open []string }
