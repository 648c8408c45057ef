// Package token keeps the credentials of a service in a file that holds only
// their hashes. Any number of nodes can read one file.
package token

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A Role says what a token may do.
type Role string

// The roles.
const (
	Agent    Role = "agent"    // claims, reads and settles as one agent
	Auditor  Role = "auditor"  // reads everything
	Operator Role = "operator" // does anything
)

// OpenName is the actor of a call that came with no token.
const OpenName = "open"

// FileName is that of the token file in a log's folder.
const FileName = "tokens.jsonl"

const maxFile = 16 << 20

// A Token is one line of the file.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Agent   string    `json:"agent_id,omitzero"`
	Hash    string    `json:"sha256,omitzero"`
	Created time.Time `json:"created,omitzero"`
	// MayReverse are the other agents whose actions this agent may refund or undo.
	MayReverse []string `json:"may_reverse,omitzero"`
}

// NewSecret returns 130 random bits, which need no slow hash. The prefix is for
// scanners that look for leaked credentials.
func NewSecret() string { return "cft_" + strings.ToLower(rand.Text()) }

// Hash returns what is kept of a secret.
func Hash(secret string) string { return canon.Sum([]byte(secret)) }

func (t *Token) check() error {
	var c syntax.Checker
	c.Need("the name", t.Name)
	c.Need("the role", string(t.Role))
	syntax.OneOf(&c, "the role", t.Role, Agent, Auditor, Operator)
	c.Text("the agent", t.Agent)
	c.Each("may_reverse", t.MayReverse, c.Text)
	c.Need("sha256", t.Hash)
	c.Hex("sha256", t.Hash)
	switch {
	case len(t.Name) > 200 || strings.ContainsFunc(t.Name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		c.Failf("a token's name has at most 200 bytes, and no spaces or control characters")
	case t.Name == OpenName || t.Agent == rules.OwnAgent:
		c.Failf("the token name %q and the agent %q are the log's own; choose another", OpenName, rules.OwnAgent)
	case (t.Role == Agent) != (t.Agent != ""):
		c.Failf("an agent's token names its agent, and no other token does")
	case t.Role != Agent && len(t.MayReverse) > 0:
		c.Failf("only an agent's token needs leave to reverse another agent's actions")
	}
	return c.Err
}

// Read returns the tokens in a file. A file that is not there has none.
func Read(path string) (tokens []Token, err error) {
	data, err := text.ReadFile(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var t Token
		if err = api.Read(line, &t); err == nil {
			err = t.check()
		}
		if err == nil && (seen[t.Name] || seen[t.Hash]) {
			err = errors.New("an earlier line has the same name or hash")
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d (one token a line): %s", path, i+1, err.Error())
		}
		tokens, seen[t.Name], seen[t.Hash] = append(tokens, t), true, true
	}
	return tokens, nil
}

// Create adds a token to a file and returns its secret, which is kept nowhere.
func Create(path string, t Token) (secret string, err error) {
	secret = NewSecret()
	t.Hash, t.Created = Hash(secret), time.Now().UTC().Truncate(time.Second)
	if err := t.check(); err != nil {
		return "", err
	}
	return secret, change(path, func(tokens []Token) ([]Token, error) {
		if slices.ContainsFunc(tokens, func(other Token) bool { return other.Name == t.Name }) {
			return nil, fmt.Errorf("there is already a token named %q; revoke it, or choose another name", t.Name)
		}
		return append(tokens, t), nil
	})
}

// Revoke takes a token out of a file.
func Revoke(path, name string) error {
	return change(path, func(tokens []Token) ([]Token, error) {
		i := slices.IndexFunc(tokens, func(t Token) bool { return t.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%s has no token named %.80q", path, name)
		}
		return slices.Delete(tokens, i, i+1), nil
	})
}
