package railtest

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// squarePage is small, so that lists have several pages.
const squarePage = 2

var square = api{
	credential: secret, authorized: hasBearer,
	key: func(c *call) string { return c.text("idempotency_key") }, keyLife: 24 * time.Hour,
	reused: reply{http.StatusBadRequest, squareError("INVALID_REQUEST_ERROR", "IDEMPOTENCY_KEY_REUSED")},
	failure: func(status int) any {
		return squareError("API_ERROR", map[int]string{400: "BAD_REQUEST", 401: "UNAUTHORIZED", 404: "NOT_FOUND", 500: "INTERNAL_SERVER_ERROR"}[status])
	},
	routes: map[string]func(*Provider, *call) reply{
		"GET /v2/locations": func(*Provider, *call) reply {
			return reply{http.StatusOK, object{"locations": []object{{"id": "MAIN"}, {"id": "BRANCH"}}}}
		},
		"POST /v2/payments":               squarePay,
		"GET /v2/payments":                squareList("payment", "MAIN"),
		"GET /v2/payments/{id}":           about("payment", squareShow("payment")),
		"POST /v2/payments/{id}/complete": about("payment", squareEndHold("COMPLETED")),
		"POST /v2/payments/{id}/cancel":   about("payment", squareEndHold("CANCELED")),
		"POST /v2/refunds":                squareRefund,
		"GET /v2/refunds":                 squareList("refund", ""),
		"GET /v2/refunds/{id}":            about("refund", squareShow("refund")),
	},
}

func squareError(category, code string) object {
	return object{"errors": []object{{"category": category, "code": code, "detail": "Square says " + code}}}
}

func cents(tree any, member string) int {
	amount, _ := at(tree, member+".amount").(float64)
	return int(amount)
}

func squareMoney(amount int, like any) object {
	return object{"amount": float64(amount), "currency": text(like, "amount_money.currency")}
}

func squarePay(p *Provider, c *call) reply {
	total := cents(c.body, "amount_money") + cents(c.body, "tip_money")
	if total <= 0 || c.text("idempotency_key") == "" || len(c.text("note")) > 500 {
		return p.failure(http.StatusBadRequest)
	}
	o := p.add("payment", pick(c.body, "amount_money", "tip_money", "customer_id", "reference_id", "note"))
	o["total_money"], o["location_id"], o["created_at"] = squareMoney(total, o), cmp.Or(c.text("location_id"), "MAIN"), p.time()
	switch {
	case c.declined:
		body := squareError("PAYMENT_METHOD_ERROR", "GENERIC_DECLINE")
		o["status"], body["payment"] = "FAILED", o
		return reply{http.StatusPaymentRequired, body}
	case at(c.body, "autocomplete") == false:
		o["status"] = "APPROVED"
		p.book("hold", total)
	default:
		o["status"] = "COMPLETED"
		p.book("payment", total)
	}
	return reply{http.StatusOK, object{"payment": o}}
}

func squareEndHold(status string) func(*Provider, *call, object) reply {
	return func(p *Provider, _ *call, o object) reply {
		if o["status"] != "APPROVED" {
			return p.failure(http.StatusBadRequest)
		}
		o["status"] = status
		p.book(status, cents(o, "total_money"))
		return reply{http.StatusOK, object{"payment": o}}
	}
}

func squareRefund(p *Provider, c *call) reply {
	amount := cents(c.body, "amount_money")
	if at(c.body, "unlinked") != true {
		paid := p.find("payment", "id", c.text("payment_id"))
		refunded := cents(paid, "refunded_money") + amount
		if paid["status"] != "COMPLETED" || refunded > cents(paid, "total_money") {
			return reply{http.StatusBadRequest, squareError("REFUND_ERROR", "REFUND_AMOUNT_INVALID")}
		}
		paid["refunded_money"] = squareMoney(refunded, paid)
	}
	o := p.add("refund", pick(c.body, "amount_money", "payment_id", "reason", "unlinked"))
	o["location_id"], o["created_at"] = "MAIN", p.time()
	p.finish(o, "status", "COMPLETED")
	p.book("refund", amount)
	return reply{http.StatusOK, object{"refund": o}}
}

func squareShow(kind string) func(*Provider, *call, object) reply {
	return func(_ *Provider, _ *call, o object) reply { return reply{http.StatusOK, object{kind: o}} }
}

// squareList shows one location's objects, or with no location all. An empty list is {}.
func squareList(kind, usualLocation string) func(*Provider, *call) reply {
	return func(p *Provider, c *call) reply {
		query, page := c.URL.Query(), object{}
		location := cmp.Or(query.Get("location_id"), usualLocation)
		var found []object
		for _, o := range p.objects[kind] {
			made := text(o, "created_at")
			if (location == "" || o["location_id"] == location) && query.Get("begin_time") <= made && made <= cmp.Or(query.Get("end_time"), made) {
				found = append(found, o)
			}
		}
		start, _ := strconv.Atoi(query.Get("cursor"))
		if found = found[start:]; len(found) > squarePage {
			found, page["cursor"] = found[:squarePage], strconv.Itoa(start+squarePage)
		}
		if len(found) > 0 {
			page[kind+"s"] = found
		}
		return reply{http.StatusOK, page}
	}
}
