// Package allowance turns other protocols' grants into mandates: an ACP allowance,
// or an AP2 payment mandate. A limit that it cannot carry over is an error, because
// dropping one would allow more than its author did.
package allowance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxDocument leaves ample room for a mandate, which must fit in a receipt.
const maxDocument = 1 << 20

// Read returns what a document grants. If jwk is not nil, the document must be an
// SD-JWT, or a chain of them, that is signed by that key.
func Read(document, jwk []byte) (*Grant, error) {
	var doc map[string]any
	switch document = bytes.TrimSpace(document); {
	case len(document) > maxDocument:
		return nil, errors.New("the document is past the limit of 1 MiB")
	case bytes.HasPrefix(document, []byte("ey")):
		return readChain(string(bytes.Join(bytes.Fields(document), nil)), jwk)
	case jwk != nil:
		return nil, errors.New("the document is not an SD-JWT, so it has no signature to check")
	}
	if err := decode(document, &doc); err != nil {
		return nil, err
	}
	g := new(Grant)
	return g, g.readLast(doc)
}

// readLast reads the document that is imported, as against those it is delegated from.
func (g *Grant) readLast(doc map[string]any) error {
	if err := g.read(doc); err != nil {
		return err
	}
	for _, parent := range g.parents {
		if err := restrict(&g.Mandate, &parent.Mandate); err != nil {
			return fmt.Errorf("the mandate is outside the limits of its parent: %w", err)
		}
		if len(g.Mandate.Scopes) == 0 {
			g.Mandate.Scopes = parent.Mandate.Scopes
		} else if _, ok := common(g.Mandate.Scopes, parent.Mandate.Scopes); !ok && doc["vct"] == openType {
			return errors.New("the mandate has another payment.reference than its parent")
		}
	}
	if doc["vct"] == closedType {
		g.Mandate.Budget = "" // its one amount has been found to fit
	}
	if g.Mandate.Currency == "" {
		return errors.New("the mandate has neither payment.amount_range, payment.budget nor payment_amount, so it names no currency")
	}
	return nil
}

// read sets g's mandate to what doc says by itself.
func (g *Grant) read(doc map[string]any) (err error) {
	if inner, ok := doc["allowance"].(map[string]any); ok { // a whole request, whose card details we leave behind
		doc = inner
	}
	protocol, r := "acp", &reader{members: doc, err: &err}
	switch {
	case doc["vct"] != nil:
		protocol = "ap2"
		readAP2(r, &g.Mandate)
		g.mark(markAP2(doc, &g.Mandate))
	case doc["checkout_session_id"] != nil:
		readACP(r, &g.Mandate)
		// In one spelling, so that even two imports at the same moment get one id.
		doc["currency"], doc["expires_at"] = strings.ToLower(g.Mandate.Currency), g.Mandate.Expires.Truncate(time.Millisecond).Format(time.RFC3339Nano)
	default:
		return errors.New("the document is neither an ACP allowance nor an AP2 payment mandate")
	}
	g.name(protocol, digest(doc))
	return err
}

// digest takes what has passed canon.Check. It is not receipt.Digest, which would refuse a
// long number in a member that limits nothing.
func digest(value any) string {
	canonical, _ := canon.Transform(jsonval.Encode(value))
	return canon.Sum(canonical)
}

func decode(data []byte, v any) error {
	if err := canon.Check(data, canon.MaxDepth); err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if d.Decode(v) != nil {
		return errors.New("the document is not a JSON object")
	}
	return nil
}

func readACP(r *reader, m *receipt.Mandate) {
	r.only("reason", "max_amount", "currency", "checkout_session_id", "merchant_id", "expires_at")
	if reason := r.text("reason"); reason != "one_time" {
		r.failf("reason must be one_time, not %.40q", reason)
	}
	m.Uses, m.MaxAmount, m.Expires = 1, r.whole("max_amount"), r.time("expires_at")
	m.Scopes, m.Payees = []string{r.text("checkout_session_id")}, []string{r.text("merchant_id")}
	r.currency(m)
}

// A reader takes members from one object, and keeps the first fault.
type reader struct {
	members map[string]any
	err     *error
}

func (r *reader) failf(format string, args ...any) {
	if *r.err == nil {
		*r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) has(name string) bool { return r.members[name] != nil }

func (r *reader) only(known ...string) {
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		if !slices.Contains(known, name) {
			r.failf("the member %.64q is not known, and might be a limit", name)
		}
	}
}

func (r *reader) text(name string) string {
	s, _ := r.members[name].(string)
	if s == "" {
		r.failf("%s is missing, or is not a string", name)
	}
	return s
}

func (r *reader) whole(name string) string {
	n, _ := r.members[name].(json.Number)
	var c syntax.Checker
	if c.Amount(name, string(n)); c.Err != nil || n == "" {
		r.failf("%s must be a whole number, with amounts in minor units", name)
	}
	return string(n)
}

func (r *reader) count(name string) int64 {
	n, _ := json.Number(r.whole(name)).Int64()
	if n == 0 {
		r.failf("%s must be above zero", name)
	}
	return n
}

func (r *reader) time(name string) time.Time {
	t, err := text.ParseTime(r.text(name))
	if err != nil {
		r.failf("%s: %w", name, err)
	}
	return t
}

var currencyCode = text.Pattern(`^[A-Z]{3}$`)

func (r *reader) currency(m *receipt.Mandate) {
	currency := syntax.Currency(r.text("currency"))
	if !currencyCode().MatchString(currency) {
		r.failf("currency must be a code of three letters, such as USD, not %.40q", currency)
	}
	if m.Currency != "" && m.Currency != currency {
		r.failf("the limits are in both %s and %s; a mandate has one currency", m.Currency, currency)
	}
	m.Currency = currency
}

func (r *reader) object(name string) *reader { return r.within(name, r.members[name]) }

func (r *reader) within(name string, value any) *reader {
	members, ok := value.(map[string]any)
	if !ok {
		r.failf("%s is missing, or is not an object", name)
	}
	return &reader{members, r.err}
}

func (r *reader) objects(name string) (items []*reader) {
	list, _ := r.members[name].([]any)
	for _, value := range list {
		items = append(items, r.within("an item of "+name, value))
	}
	return items
}
