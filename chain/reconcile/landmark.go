package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// Several landmarks are tried, since one could be an id that a caller mistyped.
	maxLandmarks = 3
	// landmarkReach is how many of the newest actions are read for landmarks.
	landmarkReach = 10_000
)

// Landmarks are the newest payments that the provider gave an id for. A key for
// another account, or for test mode, shows none of them, and would make every
// payment look missing. They are read at most once for a batch, and only on need.
type landmarks struct {
	log      *chain.Log
	provider *Provider
	routed   func(*receipt.Action) bool
	// newestFound is the seq of the batch's newest action that has a record, or 0.
	newestFound int64

	shown  func() (bool, error) // whether the provider shows a landmark; its first call makes the survey
	absent []receipt.Action     // those that it does not
}

// doubt returns an unknown verdict if the account that was read may be the wrong
// one. A log with no other payment cannot tell; that counts as a doubt only if
// mustKnow is set, because no idempotency key would then protect the retry.
func (m *landmarks) doubt(ref string, mustKnow bool) (_ verdict, doubted bool) {
	if m.provider.Has == nil {
		return verdict{}, false
	}
	if shown, err := m.shown(); err != nil {
		return unknown(lookupFailed, "%s: %v", m.provider.Name, err), true
	} else if shown {
		return verdict{}, false
	}
	var ids []string
	for _, a := range m.absent {
		if a.Ref != ref {
			ids = append(ids, a.ProviderID)
		}
	}
	if len(ids) == 0 {
		return unknown(otherAccount, "%s holds nothing for it, but the log has no other payment to show that this is the right account, "+
			"and the idempotency key may be gone", m.provider.Name), mustKnow
	}
	return unknown(otherAccount, "%s holds nothing for it, nor the log's latest payments (%s); is the API key for the same account and mode?",
		m.provider.Name, strings.Join(ids, ", ")), true
}

func (m *landmarks) survey(ctx context.Context) (shown bool, _ error) {
	left := landmarkReach
	for a, err := range m.log.List(ctx, chain.Query{}) {
		if err != nil || a.Seq == m.newestFound {
			return err == nil, err
		}
		if a.ProviderID != "" && m.routed(&a) {
			switch held, err := m.provider.Has(ctx, a.ProviderID); {
			case errors.Is(err, errors.ErrUnsupported):
			case err != nil || held:
				return err == nil, err
			default:
				m.absent = append(m.absent, a)
			}
		}
		if left--; left == 0 || len(m.absent) == maxLandmarks {
			break
		}
	}
	return m.heldElsewhere(ctx)
}

// heldElsewhere looks the absent landmarks up in full. Has knows only an id, and so
// misses a payment in another account that the same key acts for.
func (m *landmarks) heldElsewhere(ctx context.Context) (bool, error) {
	if len(m.absent) == 0 {
		return false, nil
	}
	queries := make([]Query, len(m.absent))
	for i := range m.absent {
		l := &look{log: m.log}
		if err := l.read(ctx, m.absent[i].Ref); err != nil {
			return false, err
		}
		l.Action.Tagged = false // its id is enough, and needs no listing
		queries[i] = l.Query
	}
	evidence, _ := find(ctx, m.provider, queries) // an error shows no landmark, which leaves the doubt
	return slices.ContainsFunc(evidence, func(e Evidence) bool { return e.Err == nil && len(e.Records) > 0 }), nil
}
