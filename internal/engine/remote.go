package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A remote is the backend for a service.
type remote struct {
	client *api.Client
	key    keys.Public
	// reconciles says that this process has work to do between the tries of a claim.
	reconciles bool
	writes     writes
	closed     atomic.Bool
}

func openRemote(ctx context.Context, address string, o *Options) (backend, error) {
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
			err = fmt.Errorf("%w at %s: it is not a Counterfoil service", store.ErrNoLog, client.URL)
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
	if call.Body, err = jsonval.Marshal(message); err != nil {
		return 0, nil, invalid(err)
	}
	err = r.writes.run(ctx, func(ctx context.Context) (err error) {
		status, data, err = r.client.Do(ctx, call)
		return err
	})
	return status, data, err
}

// claim leaves the waiting to the service where it can, and then says that the
// answer is on record, so that Log.Ask does not ask again.
func (r *remote) claim(ctx context.Context, req *Request) (Answer, error) {
	req.ensureSecret()
	message := req.message()
	var giveUp time.Time
	if !r.reconciles {
		giveUp, req.quiet = time.Now().Add(req.given.Wait), false
	}
	for began := time.Now(); ; {
		if req.window > 0 {
			message.RepeatAfterMS = (req.window + time.Since(began)).Milliseconds()
		}
		left := max(time.Until(giveUp), 0)
		message.WaitMS = min(left, api.MaxWait).Milliseconds()
		answer, err := r.claimOnce(ctx, &message)
		if err != nil || left <= api.MaxWait || answer.Status != rules.Pending && answer.Code != "awaiting_approval" {
			return answer, err
		}
	}
}

func (r *remote) claimOnce(ctx context.Context, message *api.Claim) (Answer, error) {
	status, data, err := r.post(ctx, api.Call{Path: "/v1/claims", Also: http.StatusConflict}, message)
	if err != nil {
		return Answer{}, err
	}
	var answer Answer
	err = api.ReadKnown(data, &answer)
	if proceeds := answer.Status == rules.Proceed; err != nil || answer.Status == "" ||
		proceeds != (status == http.StatusOK) || proceeds && answer.Claim == "" {
		return Answer{}, r.badReply()
	}
	return answer, nil
}

func (r *remote) append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (api.Appended, error) {
	var out api.Appended
	_, data, err := r.post(ctx, api.Call{Path: "/v1/receipts", Once: !slices.Contains(api.AgentsKinds, draft.Kind)}, api.NewDraft(draft, bodies))
	if err == nil && !canon.Exact(data, &out) { // a newer service may say more
		if out = (api.Appended{}); api.ReadKnown(data, &out) != nil {
			err = r.badReply()
		}
	}
	return out, err
}

func (r *remote) get(ctx context.Context, path string) ([]byte, error) {
	if r.closed.Load() {
		return nil, errClosed
	}
	_, data, err := r.client.Do(ctx, api.Call{Path: path})
	return data, err
}

func (r *remote) checkpoint(ctx context.Context) ([]byte, error) { return r.get(ctx, "/v1/checkpoint") }

// errNeedsStore refuses a service where a keeper is needed: it gives out only the bodies of actions.
var errNeedsStore = errors.New("this needs the log's folder or database, not the URL of its service")

func (r *remote) ask(ctx context.Context, in *inquiry) error {
	if r.closed.Load() {
		return errClosed
	}
	if in.route != nil {
		return in.route(r, ctx)
	}
	message, err := json.Marshal(in)
	if err != nil {
		return invalid(err)
	}
	_, data, err := r.client.Do(ctx, api.Call{Path: api.QuestionRoute, Body: message})
	if err == nil && json.Unmarshal(data, in.reply) != nil {
		err = r.badReply()
	}
	return err
}

// Body returns nil for what the service says is certainly not there.
func (r *remote) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	data, err := r.get(ctx, "/v1/actions/"+ref+"/bodies/"+digest)
	if errors.Is(err, ErrNoAction) || errors.Is(err, &receipt.Error{Code: api.NoBody}) {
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
