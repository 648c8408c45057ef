package receipt

import (
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
)

// A Preimage is the action-ref v1 tuple, whose digest is the action_ref.
type Preimage struct {
	Type      string `json:"action_type"`
	Agent     string `json:"agent_id"`
	Scope     string `json:"scope"`
	Timestamp string `json:"timestamp"`
}

// Ref returns the action_ref of a tuple. Outside v1's domain (ASCII values, a
// scope, and a time such as 2026-05-23T00:00:00.000Z) it returns an [Error] with
// the code OUT_OF_PROFILE_DOMAIN.
func (p *Preimage) Ref() (string, error) {
	outside := func(problem string) error { return &Error{"OUT_OF_PROFILE_DOMAIN", problem} }
	for _, f := range [...][2]string{{"action_type", p.Type}, {"agent_id", p.Agent}, {"scope", p.Scope}} {
		if strings.ContainsFunc(f[1], func(c rune) bool { return c >= 0x80 }) {
			return "", outside(f[0] + " must be ASCII in an action-ref v1 tuple")
		}
	}
	if p.Scope == "" {
		return "", outside("scope must not be empty")
	}
	if _, ok := canon.ParseTime(p.Timestamp); !ok {
		return "", outside(fmt.Sprintf("timestamp %.64q must be a real time written exactly like 2026-05-23T00:00:00.000Z", p.Timestamp))
	}
	return canon.Digest(p), nil
}

// Preimage returns the tuple that names the intent when the caller gives no
// timestamp. The scope carries the fingerprint, because the tuple alone would
// not change with the amount.
func (in *Intent) Preimage(firstClaim time.Time) *Preimage {
	return new(in.derive(canon.FormatTime(firstClaim)))
}

func (in *Intent) derive(timestamp string) Preimage {
	return Preimage{
		Type:      percentEncode(in.Type),
		Agent:     percentEncode(in.Agent),
		Scope:     percentEncode(in.Scope) + "#" + in.Fingerprint(),
		Timestamp: timestamp,
	}
}

// names reports whether p is one of the two tuples that may name the intent.
func (p *Preimage) names(in *Intent) bool {
	if p.Type == in.Type && p.Agent == in.Agent && p.Scope == in.Scope {
		return true
	}
	return *p == in.derive(p.Timestamp)
}

func percentEncode(s string) string {
	escaped := func(c rune) bool { return c < ' ' || c > '~' || c == '%' }
	if !strings.ContainsFunc(s, escaped) {
		return s
	}
	var out []byte
	for _, c := range []byte(s) {
		if escaped(rune(c)) {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}
