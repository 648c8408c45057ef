package anchor_test

import (
	"context"
	"crypto/x509"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain/anchor"
	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestEachTargetGivesAReceipt(t *testing.T) {
	l, node, authority := logtest.New(t), evmtest.StandIn(t), anchortest.StandInAuthority(t)
	key, err := l.Key(t.Context())
	logtest.Must(t, err)
	witness, roots := anchortest.StandInWitness(t, key.String()), x509.NewCertPool()
	pem, err := os.ReadFile(authority.Root)
	logtest.Must(t, err)
	roots.AppendCertsFromPEM(pem)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for node.Call(ctx, nil, "anvil_mine", "0x1") == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	for want, target := range map[string]anchor.Target{
		"witness": anchor.Witness(witness.URL, witness.Key),
		"rfc3161": anchor.TSA(authority.URL, roots),
		"evm":     anchor.EVM(node.URL, evmtest.FundedKey, big.NewInt(1e15)),
	} {
		if r, err := target.Send(ctx, l.Log); err != nil || r.Anchor.Type != want {
			t.Errorf("%s: %+v, %v", want, r, err)
		}
	}
	url, log := authority.URL, l.Log
	r, err := anchor.TSA(url, roots).Send(ctx, log)
	if err != nil || r.Anchor.Token == "" {
		t.Errorf("a second stamp: %+v, %v", r, err)
	}
	size := l.Verified().Receipts
	for i, target := range []anchor.Target{{}, anchor.Witness(witness.URL, "no key"), anchor.TSA("tsa.example", nil),
		anchor.TSA(authority.URL, x509.NewCertPool()), anchor.EVM(node.URL, evmtest.FundedKey, nil)} {
		if _, err := target.Send(ctx, l.Log); err == nil || l.Verified().Receipts != size {
			t.Errorf("bad target %d gave an anchor", i)
		}
	}
}

func TestAnAnchorNeedsItsCheckpointAndARealBlock(t *testing.T) {
	for a, valid := range map[receipt.Anchor]bool{
		{Type: "witness", Checkpoint: "x"}: true,
		{Type: "witness"}:                  false,
		{Type: "evm", Checkpoint: "x", TxHash: "0x1", ChainID: 1, Account: "0x2", Block: -1}: false,
	} {
		r := receipt.Receipt{V: 1, Kind: receipt.KindAnchor, Seq: 1, Prev: strings.Repeat("1", 64), Time: time.Unix(1e9, 0).UTC(), Anchor: &a}
		if err := r.Check(); (err == nil) != valid {
			t.Errorf("%+v: %v", a, err)
		}
	}
}
