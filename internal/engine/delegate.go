package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A sub-agent's token is this prefix, its mandate's id, a dot and a secret. The mandate's
// receipt holds the token's digest, so every service on the log accepts it at once.
const subTokenPrefix = "cfm_"

// Delegate issues a child as the agent of its parent, who must have leave to do so. If it
// starts a sub-agent, it returns a token for it too, in place of any earlier one.
func (l *Log) Delegate(ctx context.Context, m receipt.Mandate, actor string) (_ receipt.Account, token string, err error) {
	if m.Parent == "" {
		return receipt.Account{}, "", invalid(errors.New("an agent can issue only a child of its own mandate, so the parent is needed"))
	}
	parent, err := l.Account(ctx, m.Parent)
	if err != nil {
		return receipt.Account{}, "", fmt.Errorf("parent: %w", err)
	}
	draft := receipt.Receipt{Mandate: &m, ByAgent: parent.Mandate.Agent, Actor: actor}
	if m.Agent = cmp.Or(m.Agent, draft.ByAgent); m.ID == "" {
		m.ID = nameOf(&m)
	}
	if strings.HasPrefix(m.Agent, draft.ByAgent+"/") && !slices.Contains(parent.Mandate.Delegates, m.Agent) {
		token = subTokenPrefix + base64.RawURLEncoding.EncodeToString([]byte(m.ID)) + "." + strings.ToLower(rand.Text())
		draft.SecretDigest = canon.Sum([]byte(token))
	}
	account, err := l.IssueDraft(ctx, draft, nil)
	if err != nil {
		return receipt.Account{}, "", err
	}
	return account, token, nil
}

type heldToken struct {
	Mandate string `json:"mandate_id"`
	Digest  string `json:"digest"`
}

var askBearer = question[heldToken, rules.Bearer]{name: "bearer", answer: func(v *view, t heldToken) (rules.Bearer, error) {
	return v.state.Bearer(t.Mandate, t.Digest, v.now)
}}

// IsSubToken reports whether a token has the form of a sub-agent's, which only the log can check.
func IsSubToken(token string) bool { return strings.HasPrefix(token, subTokenPrefix) }

// Bearer returns the sub-agent that a token stands for.
func (l *Log) Bearer(ctx context.Context, token string) (rules.Bearer, error) {
	rest, ours := strings.CutPrefix(token, subTokenPrefix)
	encoded, _, _ := strings.Cut(rest, ".")
	id, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ours || err != nil {
		return rules.Bearer{}, nil
	}
	return askBearer.of(ctx, l, heldToken{string(id), canon.Sum([]byte(token))})
}
