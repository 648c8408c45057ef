package audit

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
)

// A history is the receipts of one agent's mandates and payments, an hour apart.
type history []receipt.Receipt

func (h history) now() time.Time { return noon.Add(time.Duration(len(h)) * time.Hour) }

func (h history) issue(id string, m receipt.Mandate) history {
	m.ID, m.Version, m.Agent, m.Currency = id, max(m.Version, 1), "bot", cmp.Or(m.Currency, "USD")
	r := receipt.Receipt{V: 1, Kind: receipt.KindMandate, Time: h.now(), Mandate: &m}
	if m.Parent != "" {
		r.V = 2
	}
	return append(h[:len(h):len(h)], r)
}

func (h history) control(control, target string) history {
	return append(h[:len(h):len(h)], receipt.Receipt{V: 1, Kind: receipt.KindControl, Time: h.now(), Control: control, Target: target})
}

func (h history) pay(mandate, amount string) history {
	r := payment(fmt.Sprint(len(h)), h.now(), receipt.Payment{Amount: amount})
	r.Grant = &receipt.Grant{Mandate: mandate, Version: 1, Reason: "within_limits"}
	return append(h[:len(h):len(h)], r, forge.Outcome(r, receipt.Succeeded))
}

func TestAMandateWithANewID(t *testing.T) {
	type terms = receipt.Mandate
	tight, wide, budget := terms{MaxAmount: "100"}, terms{MaxAmount: "900"}, terms{Budget: "100"}
	until := func(hours int, limit string) terms {
		return terms{Budget: limit, Expires: noon.Add(time.Duration(hours) * time.Hour)}
	}
	start := func(m terms, paid string) history { return history{}.issue("a", m).pay("a", paid) }
	capped, drawn := start(tight, "60"), start(budget, "60")
	const raised = "against mandate a, max_amount from $1.00 to $9.00"
	for name, c := range map[string]struct {
		history
		want string
	}{
		"beside":             {capped.issue("b", wide).pay("b", "800"), raised + " [{USD 1 800 0}]"},
		"before any action":  {history{}.issue("a", tight).issue("b", wide), raised + " []"},
		"after revoking":     {capped.control("revoke", "a").issue("b", wide), raised + " []"},
		"taken back":         {capped.issue("b", wide).issue("b", terms{Version: 2, MaxAmount: "100"}), raised + " [] ended"},
		"twice":              {capped.issue("b", wide).control("revoke", "b").issue("c", wide), raised + " [] ended|" + raised + " []"},
		"another currency":   {capped.issue("b", terms{Currency: "EUR"}), "against mandate a, payments in EUR are allowed as well []"},
		"a second budget":    {drawn.issue("b", budget), "against mandate a, a further allowance beside it []"},
		"an emptied account": {drawn.control("revoke", "a").issue("b", budget), "against mandate a, what was drawn no longer counts []"},
		"a larger renewal":   {start(until(2, "100"), "60").issue("b", until(9, "200")), "against mandate a, budget from $1.00 to $2.00 []"},
		"an old wide one":    {start(until(2, "900"), "60").issue("b", until(99, "100")).issue("c", until(99, "900")), "against mandate b, budget from $1.00 to $9.00 []"},

		"tighter":            {start(wide, "60").issue("b", tight), ""},
		"what was left":      {drawn.control("revoke", "a").issue("b", terms{Budget: "40"}), ""},
		"renewal on expiry":  {start(until(2, "100"), "60").issue("b", until(9, "100")), ""},
		"renewal in advance": {start(until(5, "100"), "60").issue("b", terms{Budget: "100", Starts: until(5, "").Expires, Expires: until(9, "").Expires}), ""},
		"renewal after use":  {start(budget, "100").issue("b", budget), ""},
		"the next checkout":  {start(terms{Uses: 1, Scopes: []string{"1"}}, "60").issue("b", terms{Uses: 1, Scopes: []string{"2"}}), ""},
		"setting up":         {history{}.issue("a", budget).issue("b", terms{Currency: "EUR"}).issue("c", budget), ""},
		"a child":            {drawn.issue("b", terms{Parent: "a", Task: "trip"}), ""},
		"after a release":    {capped.control("release", "bot").issue("b", wide), "bot released from needing a mandate [] ended"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			err := audited(t, c.history...).EachException(Filter{}, func(x *Exception) error {
				line := fmt.Sprint(strings.TrimPrefix(x.Detail, "mandate "+x.Mandate+", version 1: "), " ", x.Money)
				if !x.Until.IsZero() {
					line += " ended"
				}
				got = append(got, line)
				return nil
			})
			if err != nil || strings.Join(got, "|") != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}
