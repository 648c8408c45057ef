package chain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/body"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A remote is the backend for a service. An agent's token may not read the log's
// records, so the reads that an agent may make are asked of the service whole.
type remote struct {
	client *api.Client
	key    keys.Public
	// reconciles says that this process has work to do between the tries of a claim.
	reconciles bool
	writes     writes
	closed     atomic.Bool
}

func openRemote(ctx context.Context, address string, o *Options) (*remote, error) {
	client, err := api.NewClient(address, o.Token)
	if err != nil {
		return nil, err
	}
	r := &remote{client: client, reconciles: o.Reconcile != nil}
	_, line, err := client.Do(ctx, api.Call{Path: "/v1/key", Once: true})
	if err == nil {
		if found, _ := keys.ParsePublic(line); len(found) == 1 && found[0].Name != "" {
			r.key = found[0]
		} else {
			err = fmt.Errorf("%w at %s: it is not a Counterfoil service", ErrNoLog, client.URL)
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *remote) Close() error {
	r.writes.finish()
	r.closed.Store(true)
	r.client.Close()
	return nil
}

func (r *remote) badReply() error {
	return fmt.Errorf("the reply of %s cannot be read", r.client.URL)
}

func (r *remote) post(ctx context.Context, call api.Call, message any) (status int, data []byte, err error) {
	if call.Body, err = body.Marshal(message); err != nil {
		return 0, nil, invalid(err)
	}
	err = r.writes.run(ctx, func(ctx context.Context) (err error) {
		status, data, err = r.client.Do(ctx, call)
		return err
	})
	return status, data, err
}

// claim leaves the waiting to the service where it can, and then says that the
// answer is on record, so that Log.claim does not ask again.
func (r *remote) claim(ctx context.Context, req *request) (Answer, error) {
	req.ensureSecret()
	message, err := req.message()
	if err != nil {
		return Answer{}, err
	}
	var giveUp time.Time
	if !r.reconciles {
		giveUp, req.quiet = time.Now().Add(req.given.Wait), false
	}
	for {
		left := max(time.Until(giveUp), 0)
		message.WaitMS = min(left, api.MaxWait).Milliseconds()
		answer, err := r.ask(ctx, &message)
		if err != nil || left <= api.MaxWait || answer.Status != Pending && answer.Code != "awaiting_approval" {
			return answer, err
		}
	}
}

func (r *remote) ask(ctx context.Context, message *api.Claim) (Answer, error) {
	status, data, err := r.post(ctx, api.Call{Path: "/v1/claims", Also: http.StatusConflict}, message)
	if err != nil {
		return Answer{}, err
	}
	var answer Answer
	var exact struct {
		Result []byte `json:"result_base64"`
	}
	if err = api.ReadKnown(data, &answer); err == nil && answer.Status == Skip {
		err = api.ReadKnown(data, &exact)
	}
	if proceeds := answer.Status == Proceed; err != nil || answer.Status == "" ||
		proceeds != (status == http.StatusOK) || proceeds && answer.Claim == "" {
		return Answer{}, r.badReply()
	}
	answer.Result = exact.Result
	return answer, nil
}

func (r *remote) append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (appended, error) {
	var out api.Appended
	bodies = slices.DeleteFunc(slices.Clone(bodies), func(data []byte) bool { return len(data) == 0 })
	_, data, err := r.post(ctx, api.Call{Path: "/v1/receipts", Once: !slices.Contains(api.AgentsKinds, draft.Kind)},
		&api.Draft{Receipt: *draft, Bodies: bodies})
	if err == nil && !canon.Exact(data, &out) { // a newer service may say more
		if out = (api.Appended{}); api.ReadKnown(data, &out) != nil {
			err = r.badReply()
		}
	}
	return appended(out), err
}

// get returns nil for what the service says is certainly not there.
func (r *remote) get(ctx context.Context, path string) ([]byte, error) {
	if r.closed.Load() {
		return nil, errClosed
	}
	_, data, err := r.client.Do(ctx, api.Call{Path: path})
	if errors.Is(err, &receipt.Error{Code: api.NoBody}) {
		return nil, nil
	}
	return data, err
}

func (r *remote) checkpoint(ctx context.Context) ([]byte, error) { return r.get(ctx, "/v1/checkpoint") }

func (r *remote) Get(ctx context.Context, key string) ([]byte, error) {
	return r.get(ctx, api.StatePath(key))
}

func (r *remote) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	data, err := r.get(ctx, "/v1/actions/"+ref+"/bodies/"+digest)
	if errors.Is(err, ErrNoAction) {
		return nil, nil
	}
	return data, err
}

func (r *remote) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	for ; from < to; from += receiptsPage {
		n := min(to-from, receiptsPage)
		page, err := r.get(ctx, fmt.Sprintf("/v1/receipts?from=%d&to=%d", from, from+n))
		if err != nil {
			return err
		}
		if int64(bytes.Count(page, []byte("\n"))) != n {
			return r.badReply()
		}
		for line := range bytes.Lines(page) {
			if err := fn(line[:len(line)-1]); err != nil {
				return err
			}
		}
	}
	return nil
}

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

func (r *remote) action(ctx context.Context, ref string) (receipt.Action, error) {
	return fetch[receipt.Action](ctx, r, "/v1/actions/"+ref)
}

func (r *remote) receipts(ctx context.Context, ref string) ([]receipt.Receipt, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil {
		return nil, err
	}
	return fetchAll[receipt.Receipt](ctx, r, "/v1/actions/"+ref, "receipts")
}

func (r *remote) requests(ctx context.Context) ([]receipt.Request, error) {
	return fetchAll[receipt.Request](ctx, r, "/v1", "requests")
}

func (r *remote) record(ctx context.Context, agent string) (receipt.TrackRecord, error) {
	return fetch[receipt.TrackRecord](ctx, r, "/v1/track-record?agent_id="+url.QueryEscape(agent))
}

func (r *remote) mandates(ctx context.Context) iter.Seq2[receipt.Account, error] {
	return func(yield func(receipt.Account, error) bool) {
		accounts, err := fetchAll[receipt.Account](ctx, r, "/v1", "mandates")
		if err != nil {
			yield(receipt.Account{}, err)
			return
		}
		for _, account := range accounts {
			if !yield(account, nil) {
				return
			}
		}
	}
}

func (r *remote) list(ctx context.Context, q *Query, fn func(receipt.Action) bool) error {
	values := url.Values{}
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
	for before := q.Before; ; {
		if before != 0 {
			values.Set("before", strconv.FormatInt(before, 10))
		}
		page, err := fetch[api.Page](ctx, r, "/v1/actions?"+values.Encode())
		if err != nil || slices.ContainsFunc(page.Actions, func(a receipt.Action) bool { return !fn(a) }) || page.Next == 0 {
			return err
		}
		before = page.Next
	}
}
