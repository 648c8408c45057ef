package x402_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/gateway/wallet"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A shop is a gateway that holds the wallet, in front of the rig's seller.
type shop struct {
	*rig
	url, secret string
	// lose is how many paid requests are yet to be lost on their way.
	lose int
}

func newShop(r *rig) *shop {
	s, tokens := &shop{rig: r}, filepath.Join(r.t.TempDir(), "tokens.jsonl")
	var err error
	s.secret, err = token.Create(tokens, token.Token{Name: "bot", Role: token.Agent, Agent: "bot"})
	must(r.t, err)
	seller := httptest.NewServer(http.StripPrefix("/shop", s))
	r.t.Cleanup(seller.Close)
	rail, err := wallet.New(seller.URL+"/shop/", evmtest.FundedKey, nil)
	must(r.t, err)
	nodes, err := x402.Provider(r.node)
	must(r.t, err)
	g := gateway.New(r.log.Log, gateway.Config{Rail: rail, Reconciler: gateway.NewReconciler(nodes)}, service.Config{Tokens: tokens, Logger: slog.New(slog.DiscardHandler)})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- g.Serve(ctx, listener) }()
	r.t.Cleanup(func() { stop(); must(r.t, <-served) })
	s.url = "http://" + listener.Addr().String()
	return s
}

func (s *shop) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if strings.Contains(fmt.Sprint(req.Header), s.secret) {
		s.t.Error("the seller was given the agent's token")
	}
	lost := false
	s.set(func() {
		if lost = s.lose > 0 && req.Header.Get("Payment-Signature")+req.Header.Get("X-Payment") != ""; lost {
			s.lose--
		}
	})
	if w.Header().Set("Content-Type", "text/csv"); lost {
		panic(http.ErrAbortHandler)
	} else if req.URL.Path == "/free" {
		_, _ = io.WriteString(w, "no charge")
	} else {
		s.sell(w, req)
	}
}

// allow issues a mandate that spells its addresses otherwise than the gateway would.
func (s *shop) allow(budget string) {
	_, err := s.log.Issue(s.t.Context(), receipt.Mandate{ID: "m", Agent: "bot", Currency: s.intent("").Payment.Currency, Budget: budget, Payees: []string{payee}}, nil)
	must(s.t, err)
}

// get makes a plain request, and demands a status, a code and some text in the reply.
func (s *shop) get(path, body string, status chain.Status, code int, text string) (ref string) {
	s.t.Helper()
	req, _ := http.NewRequest(http.MethodPost, s.url+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+s.secret)
	res, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	must(s.t, err)
	defer func() { _ = res.Body.Close() }()
	reply, _ := io.ReadAll(res.Body)
	got := res.Header.Get("Counterfoil-Status")
	if status != "any" && got != string(status) || res.StatusCode != code || !strings.Contains(string(reply), text) || code == 200 && res.Header.Get("Content-Type") != "text/csv" {
		s.t.Errorf("%s: got %s %d %s, want %s %d %s", path, got, res.StatusCode, reply, status, code, text)
	}
	return res.Header.Get("Counterfoil-Action-Ref")
}

func (s *shop) offer(member string, value any) {
	s.set(func() {
		s.edit = func(offer object) {
			if offer[member] = value; member == "amount" && s.version == 1 {
				offer["maxAmountRequired"] = value
			}
		}
	})
}

func gatewayPays(_ *testing.T, r *rig) {
	s := newShop(r)
	s.get("/free", "", "", 200, "no charge")
	s.get("/report", "a", chain.Denied, 403, "no mandate")
	s.get("/../report", "a", chain.Denied, 400, "not plain")
	s.allow("2500")
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() { s.get("/report?a=1&b=2", "report", "any", 200, "your report") })
	}
	racers.Wait()
	s.offer("amount", "1001")
	r.check(s.get("/report?b=2&a=1", "report", chain.Skip, 200, "your report"), receipt.Matched, "used")
	for _, respelled := range []string{"/Report?a=1&b=2", "/report/?a=1&b=2"} {
		s.get(respelled, "report", chain.Conflict, 400, "could be a repeat")
	}
	s.offer("payTo", key.Address())
	s.get("/other", "", chain.Denied, 403, "DENIED")
	s.offer("maxTimeoutSeconds", 86400)
	s.get("/other", "", chain.Denied, 403, "maxTimeoutSeconds")
	s.offer("scheme", "upto")
	s.get("/other", "", chain.Denied, 403, "unpayable")
	s.offer("amount", "1000")
	s.set(func() { s.lose = 1 })
	s.get("/report?a=1&b=2", "second report", chain.Proceed, 200, "your second report")
	s.get("/other", "", chain.Denied, 403, "over_limit")
	r.expectTotals(0, 2000)
}

func gatewayLosesAReply(_ *testing.T, r *rig) {
	s := newShop(r)
	s.allow("5000")
	s.set(func() { s.conduct = "lose reply" })
	s.get("/report", "", chain.Proceed, 410, "paid_without_reply")
	s.set(func() { s.conduct = "" })
	s.get("/report", "", chain.Skip, 410, "paid_without_reply")
	r.expectTotals(0, 1000)
}

func gatewayWaitsForExpiry(_ *testing.T, r *rig) {
	s := newShop(r)
	s.allow("1000")
	s.set(func() { s.conduct = "hold" })
	ref := s.get("/report", "", chain.Unknown, 409, "unresolved")
	s.set(func() { s.conduct = "" })
	s.offer("amount", "1")
	s.get("/report", "", chain.Unknown, 409, "unresolved")
	r.log.Advance(outlast)
	r.mine(1, outlast)
	r.mine(evmtest.Finality, 0)
	r.check(ref, receipt.Missing, "expired")
	if len(r.payments()) != 1 {
		r.t.Errorf("%d payments were sent while the first could settle", len(r.payments()))
	}
	s.offer("amount", "1000")
	s.get("/report", "", chain.Proceed, 200, "your")
	r.expectTotals(0, 1000)
}
