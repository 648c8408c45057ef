package rail

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// tokenMargin is how long before its end an access token is renewed.
	tokenMargin = time.Minute
	// A secret that shows up in other text is replaced by mask, unless it is so
	// short that it would match ordinary words.
	shortestSecret = 8
	mask           = "[redacted]"
)

// A secret is the provider's credential.
type secret struct {
	id, value string

	mu      sync.Mutex
	token   string
	expires time.Time
}

func (s *secret) set(r *Rail, credential string) error {
	c := &r.Credential
	if s.value = credential; c.IDHeader != "" || c.Basic || c.TokenPath != "" {
		if s.id, s.value, _ = strings.Cut(credential, ":"); s.id == "" || s.value == "" {
			return fmt.Errorf("the credential for %s must be an id and a secret, with a colon between", r.Name)
		}
	}
	if s.value == "" || strings.ContainsFunc(credential, func(c rune) bool { return c < ' ' || c > '~' }) {
		return fmt.Errorf("the credential for %s must be one line of ASCII", r.Name)
	}
	return nil
}

func (s *secret) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(s.id + ":" + s.value))
}

// expire forgets an access token that the provider has refused.
func (s *secret) expire(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == token {
		s.token = ""
	}
}

// scrub takes the credential out of a reply that echoes it.
func (s *secret) scrub(reply *Reply, token string) {
	for _, hidden := range []string{token, s.value} {
		if len(hidden) < shortestSecret {
			continue
		}
		if bytes.Contains(reply.Body, []byte(hidden)) {
			reply.Body = bytes.ReplaceAll(reply.Body, []byte(hidden), []byte(mask))
		}
		for _, values := range reply.Header {
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], hidden, mask)
			}
		}
	}
}

// authorize sets the credential's headers, and returns the token in them.
func (c *Client) authorize(ctx context.Context, header http.Header) (token string, err error) {
	switch how := &c.Rail.Credential; {
	case how.TokenPath != "":
		token, err = c.accessToken(ctx)
	case how.Basic:
		token = c.secret.basic()
	case how.IDHeader != "":
		header.Set(how.IDHeader, c.secret.id)
		fallthrough
	default:
		token = c.secret.value
	}
	header.Set(c.Rail.Credential.Header, c.Rail.Credential.Prefix+token)
	return token, err
}

// accessToken takes OAuth 2's client credentials grant, once for all who wait.
func (c *Client) accessToken(ctx context.Context) (string, error) {
	s := &c.secret
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != "" && time.Now().Before(s.expires) {
		return s.token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	reply, err := c.exchange(ctx, http.MethodPost, c.Rail.Credential.TokenPath,
		http.Header{"Authorization": {"Basic " + s.basic()}, "Content-Type": {contentTypes["form"]}}, []byte("grant_type=client_credentials"))
	if err != nil {
		return "", err
	}
	var grant struct {
		Token   string `json:"access_token"`
		Seconds int32  `json:"expires_in"`
	}
	if !reply.ok() || json.Unmarshal(reply.Body, &grant) != nil || grant.Token == "" {
		return "", fmt.Errorf("%s gave no access token for the credential (it answered %d)", c.Rail.Name, reply.Status)
	}
	s.token, s.expires = grant.Token, time.Now().Add(time.Duration(grant.Seconds)*time.Second-tokenMargin)
	return s.token, nil
}

// Token returns what an agent has put where its SDK wants the provider's secret.
func (r *Rail) Token(h *http.Request) string {
	if user, password, ok := h.BasicAuth(); ok {
		return cmp.Or(password, user)
	}
	value, prefix := h.Header.Get(r.Credential.Header), r.Credential.Prefix
	if len(value) < len(prefix) || !strings.EqualFold(value[:len(prefix)], prefix) {
		return ""
	}
	return strings.TrimSpace(value[len(prefix):])
}
