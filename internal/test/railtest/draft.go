package railtest

import (
	"net/http"
	"strings"
	"time"
)

// draft has one route of the IETF draft's kind, whose key is quoted, and ACP's, whose keys are bare.
var draft = api{
	credential: secret, authorized: hasBearer,
	key: func(c *call) string { return c.Header.Get("Idempotency-Key") }, keyLife: 24 * time.Hour,
	reused:  reply{http.StatusUnprocessableEntity, object{"title": "Idempotency-Key is already used"}},
	failure: func(status int) any { return object{"title": http.StatusText(status), "code": "error"} },
	routes: map[string]func(*Provider, *call) reply{
		"POST /transfers": func(p *Provider, c *call) reply {
			switch {
			case !strings.HasPrefix(c.Header.Get("Idempotency-Key"), `"`):
				return p.failure(http.StatusBadRequest)
			case c.declined:
				return p.failure(http.StatusPaymentRequired)
			}
			p.book("transfer", at(c.body, "amount"))
			return reply{http.StatusCreated, p.add("transfer", pick(c.body, "amount", "to"))}
		},
		"POST /checkout_sessions": func(p *Provider, _ *call) reply {
			return reply{http.StatusCreated, p.add("session", object{"status": "ready_for_payment", "currency": "usd", "line_items": []object{{"id": "1"}},
				"totals": []object{{"type": "subtotal", "amount": 4000}, {"type": "tax", "amount": 200}, {"type": "total", "amount": 4200}}})}
		},
		"GET /checkout_sessions/{id}":           about("session", show),
		"POST /checkout_sessions/{id}/complete": about("session", completeCheckout),
		"POST /agentic_commerce/delegate_payment": func(p *Provider, c *call) reply {
			p.book("allowance", at(c.body, "allowance.max_amount"))
			return reply{http.StatusCreated, p.add("token", object{"created": p.time()})}
		},
	},
}

func completeCheckout(p *Provider, c *call, session object) reply {
	switch key := c.Header.Get("Idempotency-Key"); {
	case key == "" || strings.HasPrefix(key, `"`) || c.Header.Get("API-Version") == "":
		return p.failure(http.StatusBadRequest)
	case session["status"] != "ready_for_payment":
		return p.failure(http.StatusMethodNotAllowed)
	case c.declined:
		unpaid := pick(session, "id", "status", "currency", "line_items", "totals")
		unpaid["messages"] = []object{{"type": "error", "code": "payment_declined"}}
		return reply{http.StatusOK, unpaid}
	}
	session["status"] = "completed"
	p.book("checkout", 4200)
	return reply{http.StatusOK, session}
}
