package reconcile

import (
	"context"
	"errors"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// One landmark could be an id that a caller mistyped.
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

	read   bool
	absent []receipt.Action // none if the provider shows any landmark
	err    error
}

// doubt returns why the provider's silence about an action proves nothing, if it
// does not. With no other landmark than the action itself, there is no telling.
func (m *landmarks) doubt(ctx context.Context, ref string) (_ verdict, doubted bool) {
	if m.provider.Holds == nil {
		return verdict{}, false
	}
	if !m.read {
		m.read = true
		m.absent, m.err = m.survey(ctx)
	}
	if m.err != nil {
		return unknown(lookupFailed, "%s: %v", m.provider.Name, m.err), true
	}
	var ids []string
	for _, a := range m.absent {
		if a.Ref != ref {
			ids = append(ids, a.ProviderID)
		}
	}
	return unknown(otherAccount, "%s holds nothing for it, nor the log's latest payments (%s); is the API key for the same account and mode?",
		m.provider.Name, strings.Join(ids, ", ")), len(ids) > 0
}

func (m *landmarks) survey(ctx context.Context) (absent []receipt.Action, _ error) {
	left := landmarkReach
	for a, err := range m.log.List(ctx, chain.Query{}) {
		if err != nil || a.Seq == m.newestFound {
			return nil, err
		}
		if a.ProviderID != "" && m.routed(&a) {
			switch held, err := m.provider.Holds(ctx, a.ProviderID); {
			case errors.Is(err, errors.ErrUnsupported):
			case err != nil || held:
				return nil, err
			default:
				absent = append(absent, a)
			}
		}
		if left--; left == 0 || len(absent) == maxLandmarks {
			break
		}
	}
	return absent, nil
}
