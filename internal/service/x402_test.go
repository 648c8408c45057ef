package service

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestX402Header(t *testing.T) {
	r := newRig(t, Config{})
	address := "0x" + strings.Repeat("a", 40)
	in := logtest.Payment("report", "")
	in.Payment = &receipt.Payment{Provider: "x402", Amount: "1000", Currency: "eip155:8453/erc20:" + address, Payee: address}
	a := r.log.Expect(in, chain.Proceed)
	demand := fmt.Sprintf(`{"x402Version":1,"accepts":[{"scheme":"exact","network":"base","maxAmountRequired":"1000",
		"asset":%[1]q,"payTo":%[1]q,"maxTimeoutSeconds":60,"extra":{"name":"Test","version":"2"}}]}`, address)
	signed := func(value string, nonce int) string {
		return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"x402Version":1,"scheme":"exact","network":"base","payload":
			{"signature":"0x01","authorization":{"from":%[1]q,"to":%[1]q,"value":%q,"validAfter":"0","validBefore":"%d","nonce":"0x%064x"}}}`,
			address, value, r.log.Now().Unix()+60, nonce))
	}
	at := "POST /v1/claims/" + a.Claim + "/dispatch"
	body := func(header string) string { return fmt.Sprintf(`{"x402":%q,"x402_demand":%s}`, header, demand) }
	r.want(404, "no_authorization", "rival", at, body(signed("1000", 1)))
	r.want(422, "bad_dispatch", "bot", at, body(signed("2000", 1)))
	r.want(400, "takes the place", "bot", at, `{"x402":"e30=","id":"n"}`)
	r.want(200, fmt.Sprintf(`"0x%064x"`, 1), "bot", at, body(signed("1000", 1)))
	r.want(422, "send that one again", "bot", at, body(signed("1000", 2)))

	// The command and the library reach a service with no more than an agent's token.
	_, err := x402.Dispatch(t.Context(), r.open("bot"), a.Claim, signed("1000", 1), []byte(demand))
	must(t, err)
	if _, err := x402.Dispatch(t.Context(), r.open("rival"), a.Claim, signed("1000", 1), []byte(demand)); err == nil {
		t.Error("another agent recorded a payment")
	}
}
