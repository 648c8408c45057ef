// Package wallet is the gateway's rail for x402. It holds the key, and pays one
// seller's 402s within an agent's mandates, so the agent makes a plain request.
package wallet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/internal/text"
)

const operation = "purchase"

// Only these headers pass. The others may hold the agent's token, a payment of its
// own, a session, or a way round the gateway.
var (
	requestHeaders = []string{"Accept", "Accept-Language", "Content-Type"}
	replyHeaders   = []string{"Content-Type", "Content-Disposition", "Content-Language", "Etag", "Last-Modified", "Retry-After", "Payment-Response", "X-Payment-Response"}
)

// manners is a rail with no routes, which only says where the agent's token is and how a refusal
// looks.
var manners = rail.Rail{Credential: rail.Credential{Header: "Authorization", Prefix: "Bearer "}}

type wallet struct {
	seller    *url.URL
	key       *evm.Key
	idHeaders []string
	transport http.RoundTripper
}

// New returns the rail for a seller's address. ids are the places of a business id.
func New(seller, privateKey string, ids []string) (gateway.Rail, error) {
	w := &wallet{idHeaders: []string{"Counterfoil-Id"}, transport: http.DefaultTransport.(*http.Transport).Clone()}
	err := rail.CheckUpstream("the seller", seller)
	if err != nil {
		return nil, err
	}
	w.seller, _ = url.Parse(strings.TrimRight(seller, "/")) // it has been checked
	for _, place := range ids {
		name, inHeader := strings.CutPrefix(place, "header:")
		if !inHeader || manners.CheckID(place) != nil {
			return nil, fmt.Errorf("for x402 a business id is in a header, such as header:Idempotency-Key, and not at %.60q", place)
		}
		w.idHeaders = append(w.idHeaders, name)
	}
	if w.key, err = evm.ParseKey([]byte(privateKey)); err != nil {
		return nil, err
	}
	return w, nil
}

func (*wallet) Name() string { return x402.Provider }

func (*wallet) Token(r *http.Request) string { return manners.Token(r) }

func (*wallet) Refuse(kind rail.Refusal, code, message string) *rail.Reply {
	return manners.Refuse(kind, code, message)
}

// refusal is an error that the gateway passes to the agent.
func refusal(kind rail.Refusal, code string, why error) error {
	return &rail.ReplyError{Reply: manners.Refuse(kind, code, "Counterfoil paid nothing: "+why.Error())}
}

// Read sends the request with no payment. Only a 402 makes an action of it.
func (w *wallet) Read(ctx context.Context, r *http.Request, body []byte) (*gateway.Call, *rail.Reply, error) {
	req, err := w.forSeller(ctx, r, body)
	if err != nil {
		return nil, nil, refusal(rail.Invalid, "bad_request", err)
	}
	reply, err := w.ask(req)
	if err != nil {
		return nil, nil, err
	} else if reply.Status != http.StatusPaymentRequired {
		return nil, relayed(reply.Status, reply.Header, reply.Body), nil
	}
	p := &purchase{wallet: w, request: req, unpaid: reply, mandate: r.Header.Get("Counterfoil-Mandate"), meaning: w.describe(req, body)}
	if p.demand, err = x402.DemandIn(reply.Header, reply.Body); err != nil {
		return nil, nil, refusal(rail.Denied, "unpayable", err)
	}
	for _, name := range w.idHeaders {
		p.meaning.ID = cmp.Or(p.meaning.ID, r.Header.Get(name))
	}
	p.meaning.OwnKey = strings.Trim(r.Header.Get("Idempotency-Key"), `"`)
	return &gateway.Call{Request: p.meaning, Price: p.price, Send: p.send, Replay: replay,
		Fetch: func(context.Context, string) (*rail.Reply, error) { return nil, errors.ErrUnsupported }}, nil, nil
}

// forSeller returns the request as it goes to the seller, below the seller's own path.
func (w *wallet) forSeller(ctx context.Context, r *http.Request, body []byte) (*http.Request, error) {
	asked := r.URL.Path
	if !strings.HasPrefix(asked, "/") || asked != path.Clean(asked) && asked != path.Clean(asked)+"/" || strings.ContainsAny(asked, `\;`) {
		return nil, fmt.Errorf("the path %.80q is not plain", asked)
	}
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil || r.Header.Get("Content-Encoding") != "" {
		return nil, errors.New("the query must be plain, and the body must have no Content-Encoding")
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, w.seller.String()+r.URL.EscapedPath(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery, req.Header = r.URL.RawQuery, only(requestHeaders, r.Header)
	return req, nil
}

func (w *wallet) ask(req *http.Request) (*rail.Reply, error) {
	res, err := w.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	body, err := text.ReadAll(res.Body, syntax.MaxBody, "the seller's reply")
	return &rail.Reply{Status: res.StatusCode, Header: res.Header, Body: body}, err
}

// describe names a purchase by what is bought. The price and the payee are the seller's
// to change, and a retry must find its action even then, so they are no part of the name.
func (w *wallet) describe(req *http.Request, body []byte) *rail.Request {
	if sorted, err := canon.TransformLossless(body); err == nil {
		body = sorted
	}
	all, _ := json.Marshal(map[string]any{"seller": w.seller.String(), "method": req.Method, "path": req.URL.Path, "query": req.URL.Query(),
		"body_digest": canon.Sum(body), "headers": req.Header})
	// Many sellers read a path in any letter case, and with or without a last slash.
	goods := bytes.ToLower(fmt.Appendf(nil, "%q %q %q %q %q", w.seller, req.Method, strings.TrimSuffix(req.URL.Path, "/"), req.URL.Query().Encode(), body))
	return &rail.Request{Mode: rail.Guard, Operation: operation, Type: x402.Provider + "." + operation, Tagged: true,
		Parties: []string{w.seller.Host, canon.Sum(goods)[:32]}, Params: all, Place: req.Method + " " + w.seller.Host}
}

func only(names []string, all http.Header) http.Header {
	header := http.Header{}
	for _, name := range names {
		if value := all.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	return header
}

func relayed(status int, header http.Header, body []byte) *rail.Reply {
	return &rail.Reply{Status: status, Header: only(replyHeaders, header), Body: body}
}
