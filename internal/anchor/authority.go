package anchor

import (
	"context"
	"crypto/rand"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/system/endpoint"
	"github.com/counterfoil/counterfoil/receipt"
)

type stampRequest struct {
	Version         int
	Imprint         attest.Imprint
	Nonce           *big.Int
	WantCertificate bool
}

type stampReply struct {
	Status struct {
		Code int
		Text []string `asn1:"optional"`
	}
	Token asn1.RawValue `asn1:"optional"`
}

// An Authority issues RFC 3161 time stamps.
type Authority struct {
	service
	roots []attest.Root
}

// NewAuthority takes the authority's URL. If roots are given, a stamp must lead to one of them.
func NewAuthority(url string, roots []attest.Root) (*Authority, error) {
	e, err := endpoint.Parse(url)
	if err != nil {
		return nil, err
	}
	return &Authority{service{e}, roots}, nil
}

// Type implements [Target].
func (a *Authority) Type() string { return attest.TypeStamp }

// Send implements [Target].
func (a *Authority) Send(ctx context.Context, access Access) (receipt.Receipt, error) {
	var c checkpoint
	err := access(func(log *chain.Log) (err error) {
		c, err = current(ctx, log)
		return err
	})
	if err != nil {
		return receipt.Receipt{}, err
	}
	token, err := a.stamp(ctx, c.Text())
	if err != nil {
		return receipt.Receipt{}, err
	}
	return record(ctx, access, receipt.Anchor{Type: a.Type(), Target: a.Name(), Checkpoint: c.signed, Token: base64.StdEncoding.EncodeToString(token)})
}

// stamp asks for a time stamp over text, and checks it.
func (a *Authority) stamp(ctx context.Context, text string) (token []byte, err error) {
	const grantedWithChanges = 1
	nonce, _ := rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 63)) // rand.Reader never fails
	query, err := asn1.Marshal(stampRequest{1, attest.ImprintOf(text), nonce, true})
	if err != nil {
		return nil, err
	}
	status, body, err := a.url.Post(ctx, "", "application/timestamp-query", query, maxAnswer)
	if err != nil {
		return nil, err
	}
	var reply stampReply
	switch _, err := asn1.Unmarshal(body, &reply); {
	case status != http.StatusOK:
		return nil, fmt.Errorf("the authority answered HTTP %d: %q", status, a.url.Quote(string(body)))
	case err != nil:
		return nil, errors.New("the answer is not an RFC 3161 reply")
	case reply.Status.Code < 0 || reply.Status.Code > grantedWithChanges:
		return nil, fmt.Errorf("the authority refused, with status %d: %q", reply.Status.Code, a.url.Quote(strings.Join(reply.Status.Text, " ")))
	}
	return reply.Token.FullBytes, a.check(reply.Token.FullBytes, text, nonce)
}

func (a *Authority) check(token []byte, text string, nonce *big.Int) error {
	stamp, err := attest.ReadStamp(token, text)
	if err != nil {
		return err
	}
	if stamp.Nonce == nil || stamp.Nonce.Cmp(nonce) != 0 {
		return errors.New("the time stamp has the wrong nonce, so it is not the answer to this request")
	}
	for _, root := range a.roots {
		if err = root.Issued(stamp); err == nil {
			break
		}
	}
	return err
}
