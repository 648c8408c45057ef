package railtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	tokenPath = "/v1/oauth2/token"
	tokenLife = 9 * time.Hour
	// paypalHost is what links start with. Nothing follows them.
	paypalHost = "https://paypal.invalid"
)

var paypal = api{
	credential: keyID + ":" + secret, authorized: paypalAuthorized,
	key: func(c *call) string { return c.Header.Get("PayPal-Request-Id") }, keyLife: 6 * time.Hour,
	failure: func(status int) any {
		name := map[int]string{401: "AUTHENTICATION_FAILURE", 404: "RESOURCE_NOT_FOUND", 500: "INTERNAL_SERVER_ERROR"}[status]
		return object{"name": name, "message": "PayPal says " + name, "debug_id": "1"}
	},
	routes: map[string]func(*Provider, *call) reply{
		"POST " + tokenPath:                             paypalLogin,
		"POST /v2/checkout/orders":                      paypalOrder,
		"GET /v2/checkout/orders/{id}":                  about("order", show),
		"POST /v2/checkout/orders/{id}/capture":         about("order", paypalPayOrder),
		"POST /v2/checkout/orders/{id}/authorize":       about("order", paypalPayOrder),
		"GET /v2/payments/authorizations/{id}":          about("authorization", show),
		"POST /v2/payments/authorizations/{id}/capture": about("authorization", paypalCapture),
		"POST /v2/payments/authorizations/{id}/void":    about("authorization", paypalVoid),
		"GET /v2/payments/captures/{id}":                about("capture", show),
		"POST /v2/payments/captures/{id}/refund":        about("capture", paypalRefund),
		"GET /v2/payments/refunds/{id}":                 about("refund", show),
		"POST /v1/payments/payouts":                     paypalPayout,
		"GET /v1/payments/payouts/{id}": about("payout", func(_ *Provider, _ *call, o object) reply {
			return reply{http.StatusOK, pick(o, "batch_header", "links")}
		}),
	},
}

func paypalAuthorized(p *Provider, c *call) bool {
	if user, password, _ := c.BasicAuth(); c.URL.Path == tokenPath {
		return user == keyID && password == secret && string(c.raw) == "grant_type=client_credentials"
	}
	token := p.find("token", "id", strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer access-"))
	return p.time() < text(token, "expires")
}

func paypalLogin(p *Provider, _ *call) reply {
	token := p.add("token", object{"expires": p.now().Add(tokenLife).Format(time.RFC3339)})
	return reply{http.StatusOK, object{"access_token": "access-" + text(token, "id"), "token_type": "Bearer", "expires_in": tokenLife.Seconds()}}
}

func paypalIssue(issue string) reply {
	return reply{http.StatusUnprocessableEntity, object{"name": "UNPROCESSABLE_ENTITY", "message": "It cannot be done.", "debug_id": "1", "details": []object{{"issue": issue}}}}
}

// addLinked keeps an object that has PayPal's form of id, and its own address as a link.
func (p *Provider) addLinked(kind, folder string, o object) object {
	p.add(kind, o)
	o["id"], o["create_time"] = fmt.Sprintf("%017d", p.made), p.time()
	o["links"] = []object{{"rel": "self", "href": paypalHost + folder + text(o, "id"), "method": "GET"}}
	return o
}

// paypalMade shows the whole object only to a caller who asks for it.
func paypalMade(c *call, o object) reply {
	if c.Header.Get("Prefer") != "return=representation" {
		o = pick(o, "id", "status", "links")
	}
	return reply{http.StatusCreated, o}
}

func paypalOrder(p *Provider, c *call) reply {
	if p.find("order", "purchase_units.0.invoice_id", c.text("purchase_units.0.invoice_id"))["status"] == "COMPLETED" {
		return paypalIssue("DUPLICATE_INVOICE_ID")
	}
	o := p.addLinked("order", "/v2/checkout/orders/", pick(c.body, "intent", "purchase_units"))
	o["status"], at(o, "purchase_units.0").(object)["payee"] = "CREATED", object{"merchant_id": "MERCHANT23456"}
	if at(c.body, "payment_source") != nil {
		return paypalPayOrder(p, c, o)
	}
	return paypalMade(c, o)
}

// paypalPayOrder takes the buyer's approval for granted.
func paypalPayOrder(p *Provider, c *call, order object) reply {
	if order["status"] == "COMPLETED" {
		return paypalIssue("ORDER_ALREADY_CAPTURED")
	}
	kind, unit := "capture", at(order, "purchase_units.0").(object)
	if order["intent"] == "AUTHORIZE" {
		kind = "authorization"
	}
	part := p.addPart(kind, text(order, "id"), unit["amount"], c.declined)
	order["status"], unit["payments"] = "COMPLETED", object{kind + "s": []any{part}}
	return paypalMade(c, order)
}

// addPart makes a capture or an authorization of an order.
func (p *Provider) addPart(kind, order string, amount any, declined bool) object {
	o := p.addLinked(kind, "/v2/payments/"+kind+"s/", object{"amount": amount, "status": "CREATED", "supplementary_data": object{"related_ids": object{"order_id": order}}})
	if declined {
		o["status"] = map[string]string{"capture": "DECLINED", "authorization": "DENIED"}[kind]
		return o
	}
	if p.book(kind, text(amount, "value")); kind == "capture" {
		p.finish(o, "status", "COMPLETED")
	}
	return o
}

func dollars(amount any) float64 {
	value, _ := strconv.ParseFloat(text(amount, "value"), 64)
	return value
}

// take uses up the amount that a call asks of an object, or all that is left. It
// returns nil if there is not that much.
func (p *Provider) take(c *call, from object, partly, wholly string) (amount object) {
	left := dollars(from["amount"])
	for _, taken := range p.objects["taken from "+text(from, "id")] {
		left -= dollars(taken)
	}
	asked := cmp.Or(dollars(at(c.body, "amount")), left)
	if asked > left || asked == 0 {
		return nil
	}
	if from["status"] = partly; asked == left {
		from["status"] = wholly
	}
	amount = object{"value": fmt.Sprintf("%.2f", asked), "currency_code": text(from, "amount.currency_code")}
	p.add("taken from "+text(from, "id"), pick(amount, "value"))
	return amount
}

func paypalCapture(p *Provider, c *call, hold object) reply {
	if hold["status"] == "VOIDED" {
		return paypalIssue("AUTHORIZATION_VOIDED")
	}
	amount := p.take(c, hold, "PARTIALLY_CAPTURED", "CAPTURED")
	if amount == nil {
		return paypalIssue("MAX_CAPTURE_AMOUNT_EXCEEDED")
	}
	return paypalMade(c, p.addPart("capture", text(hold, "supplementary_data.related_ids.order_id"), amount, c.declined))
}

func paypalVoid(p *Provider, _ *call, hold object) reply {
	if hold["status"] == "VOIDED" {
		return paypalIssue("PREVIOUSLY_VOIDED")
	}
	hold["status"] = "VOIDED"
	p.book("void")
	return reply{http.StatusOK, hold}
}

func paypalRefund(p *Provider, c *call, capture object) reply {
	amount := p.take(c, capture, "PARTIALLY_REFUNDED", "REFUNDED")
	if amount == nil {
		return paypalIssue("REFUND_AMOUNT_EXCEEDED")
	}
	o := p.addLinked("refund", "/v2/payments/refunds/", object{"amount": amount})
	p.finish(o, "status", "COMPLETED")
	p.book("refund", amount["value"])
	return paypalMade(c, o)
}

func paypalPayout(p *Provider, c *call) reply {
	if first := p.find("payout", "batch_header.sender_batch_header.sender_batch_id", c.text("sender_batch_header.sender_batch_id")); first != nil {
		return reply{http.StatusBadRequest, object{"name": "USER_BUSINESS_ERROR", "message": "User business error.", "debug_id": "1",
			"details": []object{{"issue": "Batch with given sender_batch_id already exists", "link": first["links"]}}}}
	}
	total := 0.0
	for _, item := range at(c.body, "items").([]any) {
		total += dollars(at(item, "amount"))
	}
	o, header := p.addLinked("payout", "/v1/payments/payouts/", object{}), pick(c.body, "sender_batch_header")
	o["batch_header"], header["payout_batch_id"] = header, o["id"]
	header["amount"] = object{"value": fmt.Sprintf("%.2f", total), "currency": c.text("items.0.amount.currency")}
	p.finish(header, "batch_status", "SUCCESS")
	p.book("payout", text(header, "amount.value"))
	// The first reply is always PENDING, and has no amount.
	accepted := pick(header, "payout_batch_id", "sender_batch_header")
	accepted["batch_status"] = "PENDING"
	return reply{http.StatusCreated, object{"batch_header": accepted, "links": o["links"]}}
}
