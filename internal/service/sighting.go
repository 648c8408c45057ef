package service

import (
	"context"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A sighting is which log was last served under a name, and how far it had got.
type sighting struct {
	Key   string    `json:"key"`   // its first name and key
	Since time.Time `json:"since"` // when it took this name
	Size  int64     `json:"size"`
	Hash  string    `json:"hash"` // of its last receipt
	Time  time.Time `json:"time"` // likewise
	// Claim is the last that was allowed, if that may be later. A log that is replaced while it is open gives no size.
	Claim    string `json:"claim,omitzero"`
	Trial    bool   `json:"trial,omitzero"`
	Settings bool   `json:"settings,omitzero"` // it had a SettingsFile
}

// at returns the sighting of the same log at a later head.
func (s sighting) at(head *rules.Head) sighting {
	s.Size, s.Hash, s.Time, s.Trial, s.Claim = head.Size, head.Hash, head.Time, head.Trial, ""
	return s
}

// recognize refuses a log that could allow a payment again: a second copy of one that is served,
// an old copy, or another log in the place of the one that its callers know. An open log notices
// by itself if its folder is replaced, so this check is for what happened while it was closed.
func (h *Host) recognize(ctx context.Context, t *tenant, log *engine.Log, settings bool) error {
	head, err := log.Head(ctx)
	if err != nil {
		return err
	}
	key := head.FirstName + " " + head.FirstKey
	h.mu.Lock()
	t.key = key
	former, err := h.formerName(t)
	h.mu.Unlock()
	if err != nil {
		return err
	}
	if t.seen, err = h.holdTo(ctx, t.name, log, &head, settings, true); err != nil {
		return err
	}
	if former != "" && former != t.name {
		if _, err := h.holdTo(ctx, former, log, &head, settings, false); err != nil {
			return err
		}
	}
	h.mu.Lock()
	if _, err = h.formerName(t); err == nil { // a copy may have been opened meanwhile
		h.served[key] = t.name
	}
	h.mu.Unlock()
	if err != nil {
		return err
	}
	now := t.seen.at(&head)
	if now.Settings = settings; former != t.name || now.Key != key {
		now.Key, now.Since = key, time.Now().UTC()
	}
	h.note(t, now)
	return nil
}

// formerName returns the name under which a tenant's log was last served, or "". It fails
// if another folder of that name may still hold the log. The Host's lock must be held.
func (h *Host) formerName(t *tenant) (string, error) {
	name := h.served[t.key]
	switch other := h.tenants[name]; {
	case other == nil || other == t || other.key != "" && other.key != t.key:
		return name, nil
	case !other.gone:
		return "", fmt.Errorf("it is a copy of the log %q, which is the one that has been served; move the copy out of %s", name, h.config.Dir)
	case other.spell != nil: // its last sighting is still to come
		return "", errClosing
	}
	return name, nil
}

// holdTo fails unless a log can take over from what was last served under a name, which it returns.
func (h *Host) holdTo(ctx context.Context, name string, log *engine.Log, head *rules.Head, settings, own bool) (sighting, error) {
	seen, err := h.register.get(name)
	same := seen.Key == head.FirstName+" "+head.FirstKey
	if err != nil || seen.Key == "" || !same && !own { // a former name may have gone to another log
		return seen, err
	}
	safe := head.Hold != nil || seen.Trial && !same
	if !safe {
		safe, err = seen.isKept(ctx, log, head.Size)
	}
	if !safe && err == nil {
		safe, err = seen.isRestored(ctx, log, head.Size)
	}
	switch {
	case err != nil:
	case !safe && same:
		err = fmt.Errorf("%w: it lacks receipts that were served as %q; put the newest copy back, or use 'counterfoil restore'", engine.ErrBehind, name)
	case !safe:
		err = fmt.Errorf("another log was served as %q, and this one would allow its payments again; put that log back, or use 'counterfoil restore'. "+
			"If the name now belongs to a new tenant, remove %s", name, h.register.path(name))
	case seen.Settings && !settings:
		err = fmt.Errorf("its %s is gone, so its provider would not be asked before a retry; put the file back, or leave an empty one", SettingsFile)
	}
	return seen, err
}

// note records a sighting. A register that cannot be written stops no log, since the
// folders of logs in a database may be read-only.
func (h *Host) note(t *tenant, now sighting) {
	if now == t.seen {
		return
	}
	t.seen = now
	if err := h.register.put(t.name, now); err != nil {
		t.logger.Warn("what was served cannot be noted, so a restart would not recognize an old copy of this log", "error", err)
	}
}

// isKept reports whether a log of a size still holds what was seen. Sizes alone cannot
// tell: the log from before a restore may be longer than the one that has gone on.
func (s sighting) isKept(ctx context.Context, log *engine.Log, size int64) (bool, error) {
	if size < s.Size {
		return false, nil
	}
	last, err := log.Entry(ctx, s.Size-1)
	if err != nil || last.ID != s.Hash {
		return false, err
	} else if s.Claim == "" {
		return true, nil
	}
	if _, err = log.Claimed(ctx, s.Claim); wire.Code(err) != "" {
		return false, nil
	}
	return err == nil, err
}

// isRestored reports whether a log has been restored since the last receipt that was
// seen, and so was held until an operator lifted that.
func (s sighting) isRestored(ctx context.Context, log *engine.Log, size int64) (restored bool, err error) {
	const step = 1000
	for later := true; later && !restored && err == nil && size > 0; size -= step {
		err = log.Entries(ctx, max(size-step, 0), size, func(e *wire.Entry) error {
			after := e.Receipt.Time.After(s.Time)
			later, restored = later && after, restored || after && e.Receipt.Kind == receipt.KindRestore
			return nil
		})
	}
	return restored, err
}
