package stripe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	maxEvent = 1 << 20
	// eventPatience is how long an event waits for its lookup before Stripe is told to send it again.
	eventPatience = 15 * time.Second
)

// Webhook takes Stripe's events, signed with any of the secrets. An event only
// says which action to look up: nothing in it is believed, so one that is
// repeated, late or out of order does no harm. If the lookup fails it answers 503,
// and Stripe sends the event again.
func Webhook(r *reconcile.Reconciler, log *chain.Log, secrets ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		payload, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxEvent))
		if err != nil {
			http.Error(w, "the event is cut short, or past the limit of 1 MiB", http.StatusBadRequest)
			return
		}
		if !slices.ContainsFunc(secrets, func(secret string) bool {
			return secret != "" && webhook.ValidatePayload(payload, req.Header.Get("Stripe-Signature"), secret) == nil
		}) {
			http.Error(w, "the Stripe-Signature is wrong, or more than five minutes old", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(req.Context(), eventPatience)
		defer cancel()
		if err := follow(ctx, r, log, payload); err != nil {
			http.Error(w, "the action could not be looked up; send the event again", http.StatusServiceUnavailable)
		}
	})
}

// follow looks up each action that an event is about.
func follow(ctx context.Context, r *reconcile.Reconciler, log *chain.Log, payload []byte) error {
	refs, err := subjects(ctx, log, payload)
	for _, ref := range refs {
		switch result, asked := r.Ask(ctx, log, ref); {
		case errors.Is(asked, chain.ErrNoAction): // another log's
		case result.Code == "lookup_failed" || result.Code == "stale_finding":
			err = errors.New(result.Reason)
		default:
			err = cmp.Or(err, asked)
		}
	}
	return err
}

// subjects reads only members that every version of the API has.
func subjects(ctx context.Context, log *chain.Log, payload []byte) (refs []string, err error) {
	var event struct {
		Type string
		Data struct {
			Object struct {
				ID, Charge string
				Intent     string `json:"payment_intent"`
				Metadata   map[string]string
			}
		}
	}
	_ = json.Unmarshal(payload, &event) // a member of another shape names nothing
	if family, _, _ := strings.Cut(event.Type, "."); !slices.Contains([]string{"payment_intent", "charge", "refund", "transfer", "payout"}, family) {
		return nil, nil
	}
	o := &event.Data.Object
	if ref := o.Metadata[metadataKey(table().Tag.Ref)]; syntax.IsHex(ref, 64) {
		refs = append(refs, ref)
	}
	for _, provider := range []string{name, ""} {
		for _, id := range []string{o.ID, o.Charge, o.Intent} {
			owner, err := (*engine.Log)(log).Owner(ctx, receipt.Intent{Payment: &receipt.Payment{Provider: provider}}, id)
			if err != nil {
				return nil, err
			} else if owner != "" && !slices.Contains(refs, owner) {
				refs = append(refs, owner)
			}
		}
	}
	return refs, nil
}
