package anchor

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// compare demands that the export is valid by itself.
func compare(t *testing.T, c Check, export []byte) (*Comparison, error) {
	t.Helper()
	r, err := c.Verify(t.Context(), bytes.NewReader(export), verify.Options{Keys: []keys.Public{{Key: []byte(forge.Key("shop")[32:])}}})
	if err != nil {
		return nil, err
	}
	if r.Comparison == nil {
		t.Fatal(r.Error)
	}
	return r.Comparison, nil
}

func wantFault(t *testing.T, c Check, export []byte, code, words string) {
	t.Helper()
	found, err := compare(t, c, export)
	must(t, err)
	if wantError(t, found.Fault(), words); wire.Code(found.Fault()) != code {
		t.Errorf("got the code %s, want %s", wire.Code(found.Fault()), code)
	}
}

func TestTheChainNamesTheDifference(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l, account := shop(t, "1"), node.Key.Address()
		finalized(t, l, node)
		node.Send(&account, []byte("no anchor"))
		older := export(t, l)
		pay(l, "2")
		second := finalized(t, l, node)
		honest := export(t, l)
		check := Check{Node: node.Client, Accounts: []evm.Address{account}}
		for _, export := range [][]byte{honest, forge.New(forge.Key("shop"), forge.Receipts(honest)[:9]...).Export()} { // with its receipt, and without
			if found := get(compare(t, Check{Node: node.Client}, export)); found.Fault() != nil || found.Reach != 9 || len(found.Anchors) != 2 {
				t.Fatalf("%v: %+v", found.Fault(), found)
			}
		}

		receipts := forge.Receipts(honest)
		receipts[8].Status = receipt.Failed
		rewritten := forge.New(forge.Key("shop"), receipts[:9]...)
		wantFault(t, check, rewritten.Export(), "rewritten", "leaves it out, and it anchored the first 9 receipts with another hash than theirs; the change is in receipts 3 to 8")
		second.Anchor.Checkpoint = string(rewritten.Checkpoint())
		rewritten.Append(second)
		wantFault(t, check, rewritten.Export(), "rewritten", second.Anchor.TxHash+": history was rewritten")

		clean := export(t, shop(t, "9", "2", "3", "4"))
		wantFault(t, check, clean, "rewritten", "receipts 0 to 2")
		wantFault(t, Check{Node: node.Client}, clean, "no_anchor", "no final anchor")
		wantFault(t, Check{Node: node.Client, Accounts: []evm.Address{{1}}}, honest, "no_anchor", "no final anchor")
		wantFault(t, check, older, "rollback", "it anchored 9 receipts")
		check.Until = time.Now().Add(-time.Hour)
		if found := get(compare(t, check, older)); found.Fault() != nil || found.Reach != 3 {
			t.Errorf("%v: %+v", found.Fault(), found)
		}
		wantFault(t, check, clean, "rewritten", "receipts 0 to 2")
	})
}

func TestAnExportCannotInventAnAnchor(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l, account := shop(t, "1"), node.Key.Address()
		base, c := forge.Receipts(export(t, l)), get(current(t.Context(), l.Log))
		listing := func(hash evm.Hash, block, chainID int64) []byte {
			return forge.New(forge.Key("shop"), append(slices.Clone(base), receipt.Receipt{V: 1, Kind: receipt.KindAnchor, Time: l.Now(), Anchor: &receipt.Anchor{
				Type: "evm", Checkpoint: c.signed, TxHash: hash.String(), Block: block, ChainID: chainID, Account: account.String()}})...).Export()
		}
		check := Check{Node: node.Client}
		good := node.Send(&account, markOf(c.Checkpoint).input())
		node.Mine(1)
		wantFault(t, check, listing(good, 1, evmtest.ChainID), "no_anchor", "no final anchor")
		empty := node.Send(&account, nil)
		node.Do("evm_setAutomine", false)
		reverted := node.Send(&account, markOf(c.Checkpoint).input())
		node.Do("anvil_setCode", account, reverting)
		node.Mine(1 + evmtest.Finality)
		must(t, get(compare(t, check, listing(good, 1, evmtest.ChainID))).Fault())
		wantFault(t, check, listing(good, 2, evmtest.ChainID), "bad_anchor", "the export says 2")
		wantFault(t, check, listing(good, 1, 8453), "no_anchor", "chain 31337")
		wantFault(t, check, listing(empty, 3, evmtest.ChainID), "bad_anchor", "carries no checkpoint")
		wantFault(t, check, listing(reverted, 4, evmtest.ChainID), "bad_anchor", "it was reverted")
		wantFault(t, check, listing(evm.Hash{1}, 1, evmtest.ChainID), "bad_anchor", "no such transaction")

		pruned := relay(t, node, func(call string, reply []byte) []byte {
			if strings.Contains(call, "Count") && strings.Contains(call, `"0x3"`) {
				return []byte(`{"error":{"code":-32000,"message":"missing trie node"}}`)
			}
			return reply
		})
		_, err := compare(t, Check{Node: get(evm.NewClient(pruned))}, listing(good, 1, evmtest.ChainID))
		wantError(t, err, "archive node")
	})
}
