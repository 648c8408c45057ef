package railtest

import (
	"net/http"
	"time"
)

var resend = api{
	credential: secret, authorized: hasBearer,
	key: func(c *call) string { return c.Header.Get("Idempotency-Key") }, keyLife: 24 * time.Hour,
	reused: reply{http.StatusConflict, object{"statusCode": 409, "name": "invalid_idempotent_request", "message": "The key was used with another payload."}},
	failure: func(status int) any {
		name := map[int]string{401: "missing_api_key", 403: "validation_error", 404: "not_found", 500: "application_error"}[status]
		return object{"statusCode": status, "name": name, "message": "Resend says " + name}
	},
	routes: map[string]func(*Provider, *call) reply{
		"POST /emails": func(p *Provider, c *call) reply {
			if c.declined {
				return p.failure(http.StatusForbidden)
			}
			return reply{http.StatusOK, p.mail(c.body)}
		},
		"POST /emails/batch": func(p *Provider, c *call) reply {
			var sent []object
			for _, message := range c.body.([]any) {
				sent = append(sent, p.mail(message))
			}
			return reply{http.StatusOK, object{"data": sent}}
		},
		"GET /emails/{id}": about("email", show),
	},
}

func (p *Provider) mail(message any) object {
	o := p.add("email", pick(message, "from", "subject"))
	o["object"], o["last_event"], o["created_at"] = "email", "sent", p.time()
	p.book("mail", o["subject"])
	return pick(o, "id")
}
