package lookup_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

// bank has payments that are listed with a cursor, or found by their key.
const bank = `{"name":"bank","credential":{"header":"Key"},"units":"major","error":{"code":"code"},
	"key":{"at":"header:Idempotency-Key","life":"1d"},"paging":{"items":"payments","sparse":true,"next":"cursor","cursor":"cursor"},
	"kinds":{"payment":{%s,"amount":"amount","currency":"=USD","states":[{"when":{"state":"done"},"state":"succeeded"}]}},
	"routes":[{"match":"POST /payments","kind":"payment","amount":"amount","currency":"=USD","tag":{"key":"memo","shared":true,"max":99}}]}`

func TestARailOfOnesOwn(t *testing.T) {
	const listed, byKey, paid = `"list":"/payments"`, `"find":"/payments/by/{key}"`, `{"id":"ID","state":"done","amount":"42.00","memo":"rent KEY"}`
	log := logtest.New(t)
	for i, c := range []struct {
		how     string
		replies map[string]string
		want    string
	}{
		{listed, map[string]string{"/payments": `{"cursor":"2"}`, "/payments?cursor=2": `{"payments":[` + paid + `]}`}, "matched"},
		{listed, map[string]string{"/payments": `{"payments":[` + strings.Replace(paid, "KEY", "KEY0", 1) + `]}`}, "missing"},
		{listed, map[string]string{"/payments": `{}`}, "missing"},
		{listed, map[string]string{"/payments": `{"errors":[]}`}, "unknown/lookup_failed"},
		{listed, map[string]string{"/payments": `{"cursor":"2"}`, "/payments?cursor=2": `{"cursor":"2"}`}, "unknown/lookup_failed"},
		{listed, map[string]string{"/payments": `{"payments":[` + strings.Replace(paid, "done", "odd", 1) + `]}`}, "unknown/processing"},
		{byKey, map[string]string{"/payments/by/KEY": paid}, "matched"},
		{byKey, map[string]string{"/payments/by/KEY": `404{"code":"none"}`}, "missing"},
		{byKey, map[string]string{"/payments/by/KEY": `404<html>`}, "unknown/lookup_failed"},
		{`"get":"/payments/{id}"`, nil, "unknown/not_listed"},
	} {
		r, err := rail.Parse(fmt.Appendf(nil, bank, c.how))
		logtest.Must(t, err)
		answer := log.Expect(logtest.Payment(fmt.Sprint(i), "4200"), chain.Proceed)
		log.Advance(time.Hour)
		p := lookup.Over(r, func(_ context.Context, target string, _ http.Header) (*rail.Reply, error) {
			body := strings.NewReplacer("KEY", answer.FirstKey, "ID", fmt.Sprint(i)).Replace(c.replies[strings.Replace(target, answer.FirstKey, "KEY", 1)])
			body, absent := strings.CutPrefix(body, "404")
			return &rail.Reply{Status: map[bool]int{false: 200, true: 404}[absent], Body: []byte(body),
				Header: http.Header{"Date": {log.Now().UTC().Format(http.TimeFormat)}}}, nil
		})
		if result := look(t, log, p, answer.Ref); strings.TrimSuffix(string(result.Verdict)+"/"+result.Code, "/") != c.want {
			t.Errorf("%s: got %s/%s (%s), want %s", c.replies, result.Verdict, result.Code, result.Reason, c.want)
		}
	}
}
