package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

func TestTransportSortsReplies(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	// Each request says how to answer it: "/STATUS/BODY".
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body, _ := strings.Cut(r.URL.Path[1:], "/")
		if r.Header.Get("Idempotency-Key") != r.Header.Get("Want") {
			t.Errorf("the key is %s, want %s", r.Header.Get("Idempotency-Key"), r.Header.Get("Want"))
		}
		if status == "reset" {
			panic(http.ErrAbortHandler)
		}
		code, _ := strconv.Atoi(status)
		w.Header().Set("Location", "/200")
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
	}))
	defer server.Close()
	for i, c := range []struct {
		acp           bool
		replies, want string
	}{
		{false, "201", "succeeded"}, {true, "307", "succeeded"}, {false, "503 200", "succeeded"},
		{false, "429", "failed"}, {true, `400/{"code":"idempotency_key_required"}`, "failed"},
		{false, "402/{}", "declined"}, {true, `422/{"code":"invalid_card"}`, "declined"},
		{false, "202", "unknown"}, {false, "302", "unknown"}, {false, "504", "unknown"}, {false, "reset", "unknown"}, {false, "422/{}", "unknown"},
		{true, `422/{"code":"idempotency_conflict"}`, "unknown"}, {true, `409/{"code":"idempotency_in_flight"}`, "unknown"},
		{false, "409 403/<html>", "unknown"}, {false, "reset 429", "unknown"},
	} {
		in := logtest.Payment(fmt.Sprint(i), "1")
		first, _ := log.Do(t.Context(), in, func(ctx context.Context, a chain.Answer) (_ chain.Outcome, err error) {
			client := &http.Client{Transport: &reconcile.Transport{Key: a.IdempotencyKey, ACP: c.acp, Base: &http.Transport{DisableKeepAlives: true}}}
			for reply := range strings.FieldsSeq(c.replies) {
				req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/"+reply, strings.NewReader("{}"))
				if req.Header.Set("Want", strconv.Quote(a.IdempotencyKey)); c.acp {
					req.Header.Set("Want", a.IdempotencyKey)
				}
				var res *http.Response
				if res, err = client.Do(req); err == nil {
					_ = res.Body.Close()
				}
			}
			return chain.Outcome{}, err
		})
		receipts, err := log.Receipts(t.Context(), first.Ref)
		logtest.Must(t, err)
		if got := string(receipts[1].Status); got != c.want {
			t.Errorf("%s: got %s, want %s", c.replies, got, c.want)
		}
	}
}
