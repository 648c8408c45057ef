package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// The questions that a service answers on its documented routes. Those work between
// any two versions, and show an agent's token only what is that agent's.

// fetch returns the reply to a GET.
func fetch[T any](ctx context.Context, r *remote, path string) (reply T, err error) {
	data, err := r.get(ctx, path)
	if err == nil && json.Unmarshal(data, &reply) != nil {
		err = r.badReply()
	}
	return reply, err
}

// fetchAll returns the one list that a reply holds.
func fetchAll[T any](ctx context.Context, r *remote, path, name string) (list []T, err error) {
	reply, err := fetch[map[string]json.RawMessage](ctx, r, path+"/"+name)
	if err == nil && json.Unmarshal(reply[name], &list) != nil {
		err = r.badReply()
	}
	return list, err
}

func (r *remote) firstKey(context.Context, none) (keys.Public, error) { return r.key, nil }

func (r *remote) action(ctx context.Context, ref string) (receipt.Action, error) {
	return fetch[receipt.Action](ctx, r, "/v1/actions/"+ref)
}

func (r *remote) receipts(ctx context.Context, h history) ([]receipt.Receipt, error) {
	all, err := fetchAll[receipt.Receipt](ctx, r, "/v1/actions/"+h.Ref, "receipts")
	return partOf(all, h), err
}

func (r *remote) packet(ctx context.Context, p proof) ([]byte, error) {
	return r.get(ctx, fmt.Sprintf("/v1/actions/%s/packet?bodies=%t", p.Ref, p.Bodies))
}

func (r *remote) requests(ctx context.Context, _ none) ([]receipt.Request, error) {
	return fetchAll[receipt.Request](ctx, r, "/v1", "requests")
}

func (r *remote) trackRecord(ctx context.Context, agent string) (receipt.TrackRecord, error) {
	return fetch[receipt.TrackRecord](ctx, r, "/v1/track-record?agent_id="+url.QueryEscape(agent))
}

func (r *remote) account(ctx context.Context, id string) (Budget, error) {
	return fetch[Budget](ctx, r, "/v1/mandate?id="+url.QueryEscape(id))
}

func (r *remote) mandates(ctx context.Context, _ int64) (mandatePage, error) {
	all, err := fetchAll[receipt.Account](ctx, r, "/v1", "mandates")
	return mandatePage{Mandates: all}, err
}

func (r *remote) list(ctx context.Context, asked listing) (api.Page, error) {
	q, values := &asked.Query, url.Values{"limit": {strconv.Itoa(asked.Limit)}}
	for name, value := range map[string]string{"agent_id": q.Agent, "action_type": q.Type, "scope": q.Scope, "id": q.ID,
		"task": q.Task, "payee": q.Payee, "provider_id": q.ProviderID} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, t := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !t.IsZero() {
			values.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	for _, state := range q.States {
		values.Add("state", string(state))
	}
	if q.Before != 0 {
		values.Set("before", strconv.FormatInt(q.Before, 10))
	}
	page, err := fetch[api.Page](ctx, r, "/v1/actions?"+values.Encode())
	// The route has no filter for Undelivered.
	page.Actions = slices.DeleteFunc(page.Actions, func(a receipt.Action) bool {
		wanted, readErr := q.wants(&a, func(ref string) (receipt.Action, error) { return r.action(ctx, ref) })
		err = cmp.Or(err, readErr)
		return !wanted
	})
	return page, err
}
