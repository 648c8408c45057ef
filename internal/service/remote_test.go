package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestLibraryOverHTTP(t *testing.T) {
	r, ctx := newRig(t, Config{}), t.Context()
	bot, operator := r.open("bot"), r.open("operator")
	const payments, result = 300, "\xff\x00 not text" // more than a page of either kind
	var callers sync.WaitGroup
	for i := range payments {
		callers.Go(func() {
			_, err := bot.Do(ctx, logtest.Payment(fmt.Sprint(i), "1"), func(context.Context, chain.Answer) (chain.Outcome, error) {
				return chain.Outcome{Result: []byte(result)}, nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	again, err := bot.Claim(ctx, logtest.Payment("7", "1"))
	if !errors.Is(err, chain.Skip) || string(again.Result) != result {
		t.Errorf("the retry got %+v, %v", again, err)
	}
	listed := map[string]bool{}
	for a, err := range bot.List(ctx, chain.Query{States: []receipt.Status{receipt.Succeeded}, Since: r.log.Now()}) {
		must(t, err)
		listed[a.Ref] = true
	}
	receipts, err := bot.Receipts(ctx, again.Ref)
	if must(t, err); len(listed) != payments || receipts[1].Actor != "bot" {
		t.Errorf("listed %d; receipts %+v", len(listed), receipts)
	}
	if _, err := r.open("rival").Action(ctx, again.Ref); !errors.Is(err, chain.ErrNoAction) {
		t.Errorf("another agent got %v", err)
	}
	var ours, theirs bytes.Buffer
	must(t, errors.Join(operator.Export(ctx, &ours), r.log.Export(ctx, &theirs)))
	key, _ := bot.Key(ctx)
	if want, _ := r.log.Key(ctx); ours.String() != theirs.String() || key.String() != want.String() || bot.Export(ctx, io.Discard) == nil {
		t.Error("the export or the key differs, or an agent can export")
	}
}

func TestWaitingForApprovalOverHTTP(t *testing.T) {
	r, ctx := newRig(t, Config{}), t.Context()
	bot, operator := r.open("bot"), r.open("operator")
	approver, _ := keys.Generate()
	_, err := operator.Issue(ctx, receipt.Mandate{Agent: "bot", Currency: "USD", Budget: "100", ApproveAll: true,
		Approvers: []string{fmt.Sprintf("%x", approver.Public())}}, nil)
	must(t, err)
	in := logtest.Payment("order", "500")
	in.Payment.UpTo, in.Wait = true, time.Minute
	answered := make(chan chain.Answer)
	go func() { answer, _ := bot.Claim(ctx, in); answered <- answer }()
	var requests []receipt.Request
	for ; len(requests) == 0; time.Sleep(5 * time.Millisecond) {
		requests, err = bot.Requests(ctx)
		must(t, err)
	}
	r.want(200, requests[0].ID, "auditor", "GET /v1/requests", "")
	r.want(200, "[]", "rival", "GET /v1/requests", "")
	must(t, operator.Decide(ctx, requests[0], chain.Decision{Status: receipt.Approved, Expires: r.log.Now().Add(time.Hour), Approver: approver}))
	if answer := <-answered; answer.Status != chain.Proceed || answer.Amount != "100" {
		t.Errorf("got %+v", answer)
	}
	var held string
	for account, err := range bot.Mandates(ctx) {
		must(t, err)
		held += account.Held
	}
	if record, err := bot.TrackRecord(ctx, "bot"); held != "100" || err != nil || record.Actions != 1 {
		t.Errorf("held %q; record %+v, %v", held, record, err)
	}
}

func TestLibraryBehindABadProxy(t *testing.T) {
	r := newRig(t, Config{})
	var meddle atomic.Pointer[http.HandlerFunc]
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		if fn := meddle.Swap(nil); fn != nil {
			(*fn)(w, q)
		} else {
			r.server.ServeHTTP(w, q)
		}
	}))
	defer proxy.Close()
	r.url = proxy.URL
	bot := r.open("bot")

	meddle.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, q *http.Request) {
		r.server.ServeHTTP(httptest.NewRecorder(), q)
		panic(http.ErrAbortHandler)
	})))
	if answer, err := bot.Claim(t.Context(), logtest.Payment("lost", "1")); err != nil || answer.Attempt != 1 {
		t.Errorf("after a lost PROCEED: %+v, %v", answer, err)
	}
	for text, status := range map[string]int{"<html>": 200, "{}": 200, `{"status":"PROCEED"}`: 200, `{"status":"PROCEED","claim":"1"}`: 409, "": 307} {
		meddle.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, text)
		})))
		if answer, err := bot.Claim(t.Context(), logtest.Payment("other", "1")); err == nil || answer.Status != "" {
			t.Errorf("%d %s was read as %+v", status, text, answer)
		}
	}
}

func TestOpenNeedsOnlyAURLAndAToken(t *testing.T) {
	r := newRig(t, Config{})
	ctx, url, token := t.Context(), r.url, r.tokens["bot"]
	log, err := chain.Open(ctx, url, &chain.Options{Token: token})
	must(t, err)
	_, err = log.Claim(ctx, chain.Intent{Agent: "bot", Type: "mail.send", Scope: "list"})
	must(t, errors.Join(err, log.Close()))
}
