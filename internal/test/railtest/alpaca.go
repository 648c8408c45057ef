package railtest

import (
	"cmp"
	"maps"
	"net/http"
)

// Alpaca stores no replies. It refuses a client_order_id that it has seen.
var alpaca = api{
	credential: keyID + ":" + secret,
	authorized: func(_ *Provider, c *call) bool {
		return c.Header.Get("APCA-API-KEY-ID") == keyID && c.Header.Get("APCA-API-SECRET-KEY") == secret
	},
	key: func(*call) string { return "" },
	failure: func(status int) any {
		return object{"code": status*100_000 + 10_000, "message": map[int]string{401: "unauthorized.", 403: "insufficient buying power", 404: "order not found", 500: "internal server error"}[status]}
	},
	routes: map[string]func(*Provider, *call) reply{
		"POST /v2/orders":     func(p *Provider, c *call) reply { return alpacaPlace(p, c, object{}) },
		"GET /v2/orders/{id}": about("order", show),
		"PATCH /v2/orders/{id}": about("order", func(p *Provider, c *call, old object) reply {
			return alpacaPlace(p, c, pick(old, "symbol", "side", "type", "time_in_force", "qty"))
		}),
		"DELETE /v2/orders/{id}": about("order", func(_ *Provider, _ *call, o object) reply {
			o["status"] = "canceled"
			return reply{status: http.StatusNoContent}
		}),
		"GET /v2/orders:by_client_order_id": func(p *Provider, c *call) reply {
			if o := p.find("order", "client_order_id", c.URL.Query().Get("client_order_id")); o != nil {
				return reply{http.StatusOK, o}
			}
			return p.failure(http.StatusNotFound)
		},
		"DELETE /v2/positions/{symbol}": func(p *Provider, c *call) reply {
			return alpacaPlace(p, c, object{"symbol": c.PathValue("symbol"), "side": "sell", "type": "market", "time_in_force": "day", "qty": "1"})
		},
	},
}

func alpacaPlace(p *Provider, c *call, o object) reply {
	switch {
	case p.find("order", "client_order_id", c.text("client_order_id")) != nil:
		return reply{http.StatusUnprocessableEntity, object{"code": 40010001, "message": "client_order_id must be unique"}}
	case c.declined:
		return p.failure(http.StatusForbidden)
	}
	maps.Copy(o, pick(c.body, "symbol", "side", "type", "time_in_force", "qty", "notional", "limit_price"))
	p.add("order", o)
	o["client_order_id"] = cmp.Or(c.text("client_order_id"), text(o, "id"))
	o["notional"] = at(c.body, "notional") // null, if it is by qty
	o["status"], o["created_at"] = "accepted", p.time()
	p.book(o["side"], o["symbol"], cmp.Or(text(o, "qty"), "$"+text(o, "notional")))
	return reply{http.StatusOK, o}
}
