package console

import (
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestTwoNodesOnPostgreSQLShowOneLog(t *testing.T) {
	_, url, err := pgtest.New(t).Database()
	logtest.Must(t, err)
	r := newRig(t)
	r.log.Dir, r.log.Options.Signer = url+"&log=acme", r.config.Approver
	r.must(r.log.Close())
	r.log.Log, err = chain.Create(t.Context(), r.log.Dir, &r.log.Options)
	r.must(err)
	unknown, _ := r.month()

	other, err := chain.Open(t.Context(), r.log.Dir+"&application_name=other", &r.log.Options)
	r.must(err)
	defer func() { r.must(other.Close()) }()
	second := *r
	second.log = &logtest.Log{Log: other}
	r.start()
	second.start()

	here, there := r.as("on-call"), second.as("on-call")
	for path, want := range map[string]string{
		"/": "invoice:1042", "/actions": "trip:2291", "/actions/" + unknown.Ref: "$1,240.00", "/mandates": "supplier-invoices", "/overview": "billing",
	} {
		r.wantInOrder(there.get(200, path), want)
	}
	r.hold(unknown, "ch_1042", "124000")
	here.sign(303, unknown, "succeeded", "on the statement", "provider_id", "ch_1042")
	there.sign(409, unknown, "failed", "decided on a page that is out of date")
	r.wantState(unknown.Ref, receipt.Succeeded)
}
