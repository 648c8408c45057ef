package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	pay42   = charge + "&amount=4200"
	order7  = "&metadata[order_id]=7"
	ownKey  = "Idempotency-Key: order-7"
	pastDay = 25 * time.Hour
)

func TestABusinessIDIsReplayedForEver(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42+order7)
	r.log.Advance(400 * 24 * time.Hour)
	again := r.expect(chain.Skip, intents, "description=again&"+pay42+order7, "Idempotency-Key: another")
	same(t, "the replay", again.ID+again.ClientSecret+again.ref, first.ID+first.ClientSecret+first.ref)
	r.expect(chain.Conflict, intents, pay42+order7+"+")
	clash := r.expect(chain.Conflict, intents, charge+"&amount=4300"+order7)
	same(t, "the conflict", clash.ref+clash.Error.Type, first.ref+"idempotency_error")
	r.expect(chain.Proceed, intents, pay42+"&metadata[order_id]=8")
	r.expect(chain.Proceed, intents, pay42+order7, "Counterfoil-Id: 9")
	refund := r.expect(chain.Proceed, refunds, "payment_intent="+first.ID+order7)
	same(t, "reverses", r.log.Current(refund.ref).Intent.Reverses, first.ref)
	r.paid(4)
}

func TestAnotherAgentsPaymentNeedsLeaveToReverse(t *testing.T) {
	r := newRig(t)
	paid := r.expect(chain.Proceed, intents, pay42, "Authorization: Bearer "+r.token("billing", token.Agent))
	same(t, "the code", r.expect(chain.Denied, refunds, "payment_intent="+paid.ID).Error.Code, "may_not_reverse")
	secret, err := token.Create(r.tokens, token.Token{Name: "support", Role: token.Agent, Agent: "support", MayReverse: []string{"billing"}})
	must(t, err)
	refund := r.expect(chain.Proceed, refunds, "payment_intent="+paid.ID, "Authorization: Bearer "+secret)
	same(t, "reverses", r.log.Current(refund.ref).Intent.Reverses, paid.ref)
}

func TestAFailedIDCanBeCorrected(t *testing.T) {
	r := newRig(t)
	r.provider.Fail(stripetest.Declines)
	declined := r.call(context.Background(), http.MethodPost, r.url+intents, pay42+order7, ownKey)
	same(t, "the decline", fmt.Sprint(declined.code, declined.status, r.log.Current(declined.ref).State), fmt.Sprint(402, chain.Proceed, receipt.Failed))
	r.expect(chain.Proceed, intents, charge+"&amount=4100"+order7, ownKey)
	r.paid(1)
}

func TestAnOwnKeyIsReplayedWithinTheWindow(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42, ownKey)
	r.expect(chain.Skip, intents, pay42+"&description=again", ownKey)
	r.expect(chain.Conflict, "/v1/transfers", "amount=1&currency=usd&destination=acct_1", ownKey)
	r.expect(chain.Conflict, intents, pay42, "Idempotency-Key: order-8")
	r.log.Advance(pastDay)
	same(t, "the conflict", r.expect(chain.Conflict, intents, pay42, ownKey).ref, first.ref)
	r.expect(chain.Proceed, intents, pay42, "Idempotency-Key: order-8")

	r.expect(chain.Proceed, intents, charge+"&amount=1", "Counterfoil-Id: a", "Idempotency-Key: k")
	r.expect(chain.Conflict, intents, charge+"&amount=1", "Counterfoil-Id: b", "Idempotency-Key: k")
	r.paid(3)
}

func TestAnOpenActionHoldsItsParties(t *testing.T) {
	r := newRig(t)
	r.provider.Fail(stripetest.Stored500)
	open := r.expect(chain.Unknown, intents, pay42+order7)
	same(t, "the retry", r.expect(chain.Unknown, intents, pay42+order7).ref, open.ref)
	same(t, "another amount", r.expect(chain.Unknown, intents, charge+"&amount=5").ref, open.ref)
	r.expect(chain.Proceed, intents, pay42+"&metadata[order_id]=8")
	r.expect(chain.Proceed, intents, "amount=4200&currency=usd&confirm=true&customer=cus_2")

	r.provider.Fail(stripetest.Stored500)
	open = r.expect(chain.Unknown, intents, "amount=1&currency=usd&confirm=true&customer=cus_3", "Counterfoil-Task: run")
	same(t, "with an id", r.expect(chain.Unknown, intents, "amount=2&currency=usd&confirm=true&customer=cus_3", "Counterfoil-Id: 1").ref, open.ref)
	same(t, "the pause", r.expect(chain.Denied, intents, "amount=2&currency=usd&confirm=true&customer=cus_4", "Counterfoil-Task: run").Error.Code, "paused")
	r.paid(2)
}

func TestARetryIsHeldAndThenToldToWait(t *testing.T) {
	r := newRig(t)
	release := r.stall(func() { r.call(context.Background(), http.MethodPost, r.url+intents, pay42) })
	held := r.expect(chain.Pending, intents, pay42)
	time.AfterFunc(100*time.Millisecond, release)
	same(t, "the action", r.expect(chain.Skip, intents, pay42).ref, held.ref)
	same(t, "requests", r.posts.Load(), 1)
}

func TestIdenticalRequestsAreOneWithinTheWindow(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Window = time.Hour })
	var last reply
	for range 12 {
		last = r.expect(chain.Proceed, intents, pay42, "Idempotency-Key: stripe-node-retry-1")
		r.log.Advance(59 * time.Minute)
		same(t, "the replay", r.expect(chain.Skip, intents, "amount=4200&"+charge, "Idempotency-Key: stripe-node-retry-2").ID, last.ID)
		r.log.Advance(time.Minute)
	}
	r.paid(12)
	status, err := alert.Read(context.Background(), r.log.Log)
	must(t, err)
	same(t, "in the status", fmt.Sprint(len(status.Items), len(status.Identical), status.Identical[0].Ref), fmt.Sprint(0, 12, last.ref))
}

func TestIdenticalRequestsCanBeRefused(t *testing.T) {
	r := newRig(t, func(c *Config) { c.RefuseIdentical = true })
	first := r.expect(chain.Proceed, intents, pay42)
	same(t, "the conflict", r.expect(chain.Conflict, intents, pay42).ref, first.ref)
	r.log.Advance(pastDay)
	r.expect(chain.Proceed, intents, pay42)
}

func TestTheSameMoneyInOtherWordsIsAConflict(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42)
	for _, form := range []string{pay42 + "&description=again", pay42 + order7, "amount=4200&currency=USD&confirm=true&customer=cus_1&payment_method=pm_2"} {
		same(t, form, r.expect(chain.Conflict, intents, form).ref, first.ref)
	}
	r.expect(chain.Conflict, "/v1/charges", "amount=4200&currency=usd&customer=cus_1")
	r.provider.Lock()
	r.provider.Accounts = []string{"acct_1"}
	r.provider.Unlock()
	r.expect(chain.Proceed, intents, pay42, "Stripe-Account: acct_1")

	named := r.expect(chain.Proceed, intents, charge+"&amount=100"+order7)
	same(t, "without the id", r.expect(chain.Conflict, intents, charge+"&amount=100").ref, named.ref)
	r.paid(3)
}

func TestPartiesInAnotherSpellingAreTheSameMoney(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42)
	for _, form := range []string{pay42 + "&on_behalf_of=acct_1", pay42 + "&transfer_data[destination]=acct_1", strings.Replace(pay42, "cus_1", "CUS_1", 1)} {
		same(t, form, r.expect(chain.Conflict, intents, form).ref, first.ref)
	}
	const pay = charge + "&amount=100"
	onward := r.expect(chain.Proceed, intents, pay+"&on_behalf_of=acct_1")
	same(t, "without the payee", r.expect(chain.Conflict, intents, pay).ref, onward.ref)
	r.expect(chain.Conflict, intents, pay+"&on_behalf_of=ACCT_1")
	r.expect(chain.Proceed, intents, pay+"&on_behalf_of=acct_2")

	r.provider.Fail(stripetest.Stored500)
	open := r.expect(chain.Unknown, intents, charge+"&amount=1&on_behalf_of=acct_1")
	same(t, "while it is open", r.expect(chain.Unknown, intents, charge+"&amount=2").ref, open.ref)
	r.expect(chain.Proceed, intents, charge+"&amount=2&on_behalf_of=acct_2")
	r.paid(4)
}

func TestAnIDInAnotherSpellingIsAConflict(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42, "Counterfoil-Id: ord-7")
	for _, id := range []string{"ORD-7", "ord-7.0", "ord_7", "ord 007", "7", "#7", "Order #7", "invoice7"} {
		same(t, id, r.expect(chain.Conflict, intents, pay42, "Counterfoil-Id: "+id).ref, first.ref)
	}
	r.expect(chain.Proceed, intents, "amount=4200&currency=usd&confirm=true&customer=cus_2", "Counterfoil-Id: ORD-7")
	others := []string{"ord-70", "ord-7-2", "ord-72", "ord-7b", "deposit-7", "order", "invoice", "#", "-"}
	for _, id := range others {
		r.expect(chain.Proceed, intents, pay42, "Counterfoil-Id: "+id)
	}
	r.paid(2 + len(others))
}

func TestAnotherAgentsRepeatIsRefused(t *testing.T) {
	r := newRig(t)
	other := "Authorization: Bearer " + r.token("billing", token.Agent)
	first, bare := r.expect(chain.Proceed, intents, pay42+order7, ownKey), r.expect(chain.Proceed, intents, charge+"&amount=1")
	same(t, "with no id", r.expect(chain.Conflict, intents, charge+"&amount=1", other).ref, bare.ref)
	r.log.Advance(pastDay)
	same(t, "its key", r.expect(chain.Conflict, intents, charge+"&amount=2", ownKey, other).ref, first.ref)
	for _, form := range []string{pay42 + order7, "amount=4500&currency=usd&confirm=true&customer=cus_2" + order7} {
		same(t, form, r.expect(chain.Conflict, intents, form, other).ref, first.ref)
	}
	r.expect(chain.Proceed, intents, pay42+"&metadata[order_id]=8", other)

	const rounds = 10
	for round := range rounds {
		var racers sync.WaitGroup
		for _, who := range []string{other, "Authorization: Bearer " + r.secret} {
			racers.Go(func() {
				r.call(t.Context(), http.MethodPost, r.url+intents, pay42, who, fmt.Sprint("Counterfoil-Id: race-", round))
			})
		}
		racers.Wait()
	}
	r.paid(3 + rounds)
}

func TestWhatHasBeenUndoneIsNotReplayedOnAGuess(t *testing.T) {
	r := newRig(t)
	const unconfirmed = "amount=100&currency=usd&customer=cus_1"
	made := r.expect(chain.Proceed, intents, unconfirmed)
	r.expect(chain.Skip, intents, unconfirmed)
	r.expect(chain.Proceed, intents+"/"+made.ID+"/cancel", "")
	r.expect(chain.Skip, intents+"/"+made.ID+"/cancel", "")
	again := r.expect(chain.Conflict, intents, unconfirmed)
	same(t, again.Error.Message, again.ref == made.ref && strings.Contains(again.Error.Message, "canceled"), true)

	paid := r.expect(chain.Proceed, intents, pay42)
	r.expect(chain.Proceed, refunds, "amount=200&payment_intent="+paid.ID)
	r.expect(chain.Skip, intents, pay42)
	r.expect(chain.Proceed, refunds, "amount=4000&payment_intent="+paid.ID)
	same(t, "after a full refund", r.expect(chain.Conflict, intents, pay42).ref, paid.ref)
}

func TestARefundIsOneHoweverItIsSpelled(t *testing.T) {
	r := newRig(t)
	intent := r.provider.Add(stripetest.Object{Amount: 10000}).ID
	ch := "ch_" + intent[3:]
	part := r.expect(chain.Proceed, refunds, "amount=4200&payment_intent="+intent)
	same(t, "by its charge", r.expect(chain.Skip, "/v1/charges/"+ch+"/refunds", "amount=4200").ID, part.ID)
	rest := r.expect(chain.Proceed, refunds, "charge="+ch)
	same(t, "the rest", r.log.Current(rest.ref).Intent.Payment.Amount, "5800")
	same(t, "when nothing is left", r.expect(chain.Skip, refunds, "charge="+ch).ID, rest.ID)
	r.expect(chain.Conflict, refunds, "reason=duplicate&charge="+ch)
	r.expect(chain.Conflict, refunds, "amount=5800&charge="+ch)
	r.paid(2)
}

// places open one log several times over, as separate processes would.
var places = map[string]func(*rig) func() *chain.Log{
	"folder": func(r *rig) func() *chain.Log { return r.opener(r.log.Dir, r.log.Options) },
	"service": func(r *rig) func() *chain.Log {
		url, _ := r.listen(service.New(r.log.Log, service.Config{Tokens: r.tokens}).Serve)
		if CheckAccess(context.Background(), r.opener(url, chain.Options{Token: r.secret})()) == nil {
			r.t.Error("an agent's token was taken for an operator's")
		}
		return r.opener(url, chain.Options{Token: r.token("gateway", token.Operator), Clock: r.log.Now})
	},
	"postgres": func(r *rig) func() *chain.Log {
		_, url, err := pgtest.New(r.t).Database()
		must(r.t, err)
		key, err := keys.Generate()
		must(r.t, err)
		options := chain.Options{Signer: key, Clock: r.log.Now}
		log, err := chain.Create(context.Background(), url, &options)
		must(r.t, err)
		must(r.t, log.Close())
		return r.opener(url, options)
	},
}

func (r *rig) opener(place string, options chain.Options) func() *chain.Log {
	return func() *chain.Log {
		log, err := chain.Open(context.Background(), place, &options)
		must(r.t, err)
		r.t.Cleanup(func() { must(r.t, log.Close()) })
		return log
	}
}

// Each race has one request without an id, so it is the same money as each of the others.
// Those have one id, or the same key under different ids.
func TestRacingGatewaysPayOnce(t *testing.T) {
	for name, place := range places {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var urls []string
			for open := place(r); len(urls) < 3; {
				log := open()
				must(t, CheckAccess(context.Background(), log))
				url, _ := r.start(log)
				urls = append(urls, url)
			}
			const rounds = 8
			for round := range rounds {
				form := fmt.Sprintf("amount=4200&currency=usd&confirm=true&customer=cus_%d", round)
				var racers sync.WaitGroup
				for i := range 6 {
					headers := []string{fmt.Sprint("Counterfoil-Id: ", round)}
					switch {
					case i%3 == 0:
						headers = nil
					case round%2 == 1:
						headers = []string{fmt.Sprint("Counterfoil-Id: ", round, "-", i), fmt.Sprint("Idempotency-Key: key-", round)}
					}
					racers.Go(func() {
						got := r.call(context.Background(), http.MethodPost, urls[(i+i/3)%3]+intents, fmt.Sprint(form, "&description=", i), headers...)
						if got.code != 200 && got.status != chain.Conflict {
							t.Errorf("round %d: %d %s", round, got.code, got.body)
						}
					})
				}
				racers.Wait()
			}
			same(t, "requests to the provider", r.posts.Load(), rounds)
			r.paid(rounds)
		})
	}
}

func TestAKeyThatAnSDKMadeUpIsNoBusinessID(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Rail.(*fileRail).idPaths = []string{"header:idempotency-key", "metadata.order_id"} })
	const uuid = "6f1e0b0c-58a4-4c4e-9d0e-3f1f6f0a7b1"
	r.expect(chain.Proceed, intents, pay42, "Idempotency-Key: stripe-node-retry-"+uuid+"1")
	r.expect(chain.Skip, intents, pay42, "Idempotency-Key: stripe-node-retry-"+uuid+"2")
	r.expect(chain.Proceed, intents, charge+"&amount=1"+order7, "Idempotency-Key: stripe-node-retry-"+uuid+"3")
	r.expect(chain.Conflict, intents, charge+"&amount=2"+order7, "Idempotency-Key: stripe-node-retry-"+uuid+"4")
	// The operator has said that keys are ids, and an order's may well be a bare UUID.
	r.expect(chain.Proceed, intents, charge+"&amount=3", "Idempotency-Key: "+uuid+"5")
	r.expect(chain.Proceed, intents, charge+"&amount=3", "Idempotency-Key: "+uuid+"6")
	r.paid(4)
}

func TestASuccessThatNobodyHeardOutlastsLaterOrders(t *testing.T) {
	r := newRig(t)
	r.provider.Fail(stripetest.Stored500Paid)
	lost := r.expect(chain.Unknown, intents, pay42+order7)
	r.log.Advance(21 * time.Hour)
	r.expect(chain.Proceed, intents, charge+"&amount=1") // its wait looks the first up
	for i := range 20 {
		r.expect(chain.Proceed, intents, pay42, fmt.Sprint("Counterfoil-Id: later-", i))
	}
	r.expect(chain.Conflict, intents, pay42+"&description=again")
	r.log.Advance(pastDay)
	same(t, "the conflict", r.expect(chain.Conflict, intents, pay42).ref, lost.ref)
}

func TestARefusalIsOnRecord(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42, ownKey)
	r.expect(chain.Conflict, intents, pay42+"&description=again")
	r.expect(chain.Conflict, intents, pay42+order7)
	r.expect(chain.Conflict, intents, charge+"&amount=1", ownKey)
	r.expect(chain.Conflict, intents, pay42, "Idempotency-Key: another")
	same(t, "the receipts", r.kinds(first.ref), "authorization outcome refusal refusal refusal")
	r.expect(chain.Denied, "/v1/topups", "amount=1")
	r.paid(1)
	r.stop()
	same(t, "conflicts in the log lines", strings.Count(r.lines.String(), `"answer":"CONFLICT","code":"conflict"`), 4)
	same(t, "unlisted writes", strings.Count(r.lines.String(), `"answer":"DENIED","code":"unlisted"`), 1)
}
