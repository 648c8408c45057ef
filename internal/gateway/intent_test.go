package gateway

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"net/http"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

const unconfirmed = "currency=usd&customer=cus_1&payment_method=pm_card_visa"

func (r *rig) spent(want string) {
	r.t.Helper()
	account, err := (*engine.Log)(r.log.Log).Account(context.Background(), "m")
	must(r.t, err)
	same(r.t, "spent and held", account.Spent+" "+account.Held, want+" 0")
}

func TestAnIntentDrawsOnce(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Budget: "6000", MaxAmount: "5000"})
	path := intents + "/" + r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000&capture_method=manual").ID
	r.spent("4000")
	r.provider.Fail(stripetest.ReplyLost)
	r.expect(chain.Proceed, path, "amount=4500")
	r.spent("4500")
	r.expect(chain.Proceed, path, "amount=4800")
	same(t, "past the most for one payment", r.expect(chain.Denied, path, "amount=5100").Error.Code, "over_limit")
	r.expect(chain.Proceed, path+"/confirm", "", "Counterfoil-Mandate: m")
	r.expect(chain.Skip, path+"/confirm", "")
	r.expect(chain.Proceed, path+"/capture", "")
	r.expect(chain.Skip, path+"/capture", "")
	r.spent("4800")
	r.expect(chain.Denied, intents, unconfirmed+"&amount=1201")
	r.log.Verified()
}

func TestARaiseIsHeldToAParentsLimit(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{MaxAmount: "5000"})
	_, err := r.log.Issue(context.Background(), receipt.Mandate{Parent: "m", Agent: "helper", Currency: "USD"}, nil)
	must(t, err)
	r.secret = r.token("helper", "agent")
	path := intents + "/" + r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000").ID
	r.expect(chain.Denied, path, "amount=5001")
	r.expect(chain.Proceed, path, "amount=5000")
}

func TestAnIntentFromElsewhereDrawsWhenItIsConfirmed(t *testing.T) {
	r := newRig(t)
	other := "Authorization: Bearer " + r.token("other", "agent")
	path := intents + "/" + r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000", other).ID + "/confirm"
	r.mandate(receipt.Mandate{Budget: "3999"})
	r.expect(chain.Denied, path, "")
	r.mandate(receipt.Mandate{Budget: "4000"})
	r.expect(chain.Proceed, path, "")
	r.spent("4000")
}

func TestAConfirmNeedsNoSecondMandate(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Budget: "4000"})
	_, err := r.log.Append(context.Background(), receipt.Receipt{Kind: receipt.KindControl, Control: "require"})
	must(t, err)
	made := r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000")
	confirmed := r.expect(chain.Proceed, intents+"/"+made.ID+"/confirm", "")
	same(t, "the state", r.log.Current(confirmed.ref).State, receipt.Succeeded)
	r.spent("4000")
}

func TestAnAmountDoesNotChangeUnderAConfirm(t *testing.T) {
	r := newRig(t)
	path := intents + "/" + r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000").ID
	r.stall(func() { r.call(context.Background(), http.MethodPost, r.url+path+"/confirm", "", "Counterfoil-Id: 1") })
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	same(t, "the update's reply", r.call(ctx, http.MethodPost, r.url+path, "amount=9000", "Counterfoil-Id: 2").code, 0)
	same(t, "requests", r.posts.Load(), 2)
}

func TestAnUnknownAmountNeverPassesUnderABudget(t *testing.T) {
	r := newRig(t)
	r.expect(chain.Proceed, "/v1/subscriptions", "customer=cus_1&items[0][price]=price_1")
	r.mandate(receipt.Mandate{Budget: "1000000"})
	r.expect(chain.Skip, "/v1/subscriptions", "customer=cus_1&items[0][price]=price_1")
	same(t, "the code", r.expect(chain.Denied, "/v1/subscriptions", "customer=cus_2&items[0][price]=price_1").Error.Code, "unpriced")
}

func TestApprovalsAndFreezesApply(t *testing.T) {
	r, ctx := newRig(t), context.Background()
	approver, err := keys.Generate()
	must(t, err)
	r.mandate(receipt.Mandate{ApproveAbove: "1000", Approvers: []string{hex.EncodeToString(approver.Public().(ed25519.PublicKey))}})
	same(t, "the code", r.expect(chain.Denied, intents, pay42).Error.Code, "awaiting_approval")
	requests, err := r.log.Requests(ctx)
	must(t, err)
	must(t, r.log.Decide(ctx, requests[0], chain.Decision{Status: receipt.Approved, Approver: approver, Expires: r.log.Now().Add(time.Hour)}))
	r.expect(chain.Denied, intents, pay42+"&description=not+what+was+approved")
	r.expect(chain.Proceed, intents, pay42)

	_, err = r.log.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "freeze", Target: "bot"})
	must(t, err)
	same(t, "the code", r.expect(chain.Denied, intents, charge+"&amount=1").Error.Code, "frozen")
	r.expect(chain.Skip, intents, pay42)
	r.paid(1)
}

func TestPersonalDataStaysOutOfTheScope(t *testing.T) {
	for name, isKept := range map[string]bool{"cus_1": true, "ann@example.com": false, "a#b": false, "a?b": false, "a/b": false, "a,b": false, "": false} {
		same(t, name, plain(name) == name, isKept)
	}
}

func TestAnAmountCanBeSetBack(t *testing.T) {
	r := newRig(t)
	path := intents + "/" + r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000").ID
	for _, amount := range []string{"3000", "5000", "3000", "5000", "3000"} {
		r.expect(chain.Proceed, path, "amount="+amount)
		r.expect(chain.Skip, path, "amount="+amount)
	}
	same(t, "what was paid", r.expect(chain.Proceed, path+"/confirm", "").Amount, 3000)
}

func TestACustomerMovesNoMoneyInAnOlderVersion(t *testing.T) {
	r := newRig(t)
	for _, form := range []string{"plan=gold", "account_balance=-4200"} {
		r.expect(chain.Denied, "/v1/customers", form, "Stripe-Version: 2017-01-27")
		r.expect(chain.Denied, "/v1/customers/cus_1", form, "Stripe-Version: 2017-01-27")
	}
	same(t, "requests", r.posts.Load(), 0)
}

func TestASubAgentWhoseMandateHasEndedCanOnlyRetry(t *testing.T) {
	r, ctx := newRig(t), context.Background()
	r.mandate(receipt.Mandate{MayDelegate: true})
	child, secret, err := (*engine.Log)(r.log.Log).Delegate(ctx, receipt.Mandate{Parent: "m", Agent: "bot/run"}, "bot")
	must(t, err)
	r.secret = secret
	made := r.expect(chain.Proceed, intents, unconfirmed+"&amount=4000")
	_, err = r.log.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "revoke", Target: child.Mandate.ID})
	must(t, err)
	same(t, "the retry", r.expect(chain.Skip, intents, unconfirmed+"&amount=4000").ID, made.ID)
	r.expect(chain.Denied, intents, charge+"&amount=1", "Counterfoil-Mandate: m")
	r.expect(chain.Denied, intents+"/"+made.ID+"/confirm", "") // which draws nothing more
	r.expect(chain.Denied, intents+"/"+made.ID+"/cancel", "")
	same(t, "requests", r.posts.Load(), 1)
}

func TestAnAgentsOwnClaimDoesNotPrepayAnIntent(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Budget: "100"})
	intent := r.provider.Add(stripetest.Object{Amount: 10000}).ID
	cent := r.log.Expect(chain.Intent{Agent: "bot", Type: "pay", Scope: "mine", Payment: &receipt.Payment{Amount: "1", Currency: "USD", Provider: "stripe"}}, chain.Proceed)
	_, err := r.log.Settle(t.Context(), cent.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: intent})
	must(t, err)
	same(t, "the code", r.expect(chain.Denied, intents+"/"+intent+"/confirm", "").Error.Code, "over_limit")
}
