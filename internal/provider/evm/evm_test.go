package evm_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

func TestKeysAsWalletsExportThem(t *testing.T) {
	for _, text := range []string{evmtest.FundedKey, evmtest.FundedKey[2:] + "\r\n", " " + strings.ToUpper(evmtest.FundedKey)} {
		if key, err := evm.ParseKey([]byte(text)); err != nil || key.Address().String() != "0xf39fd6e51aad88f6f4ce6ab8827279cfffb92266" {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, text := range []string{"", evmtest.FundedKey[:64], strings.Repeat("0", 64), strings.Repeat("f", 64)} {
		if _, err := evm.ParseKey([]byte(text)); err == nil {
			t.Errorf("%q was taken for a key", text)
		}
	}
}

func TestANonceThatNothingExplainsIsAnError(t *testing.T) {
	for held, delegated := range map[string]bool{``: false, `{"authorizationList":[{"nonce":"0x1"}]}`: false,
		`{"authorizationList":[{"nonce":"0xffffffffffffffff"},{"nonce":"0x0"}]}`: true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"result":{"transactions":[`+held+`]}}`)
		}))
		client, _ := evm.NewClient(server.URL)
		if _, err := client.ByNonce(t.Context(), evm.Address{1}, 0, 0); err == nil || errors.Is(err, evm.ErrNoSender) != delegated {
			t.Errorf("[%s] gave %v", held, err)
		}
		server.Close()
	}
}

func TestABadAnswerIsNeverAZero(t *testing.T) {
	for _, reply := range []string{``, `{}`, `<html>`, `{"result":null}`, `{"result":""}`, `{"result":"12"}`, `{"result":"0x-1"}`,
		`{"result":"0x0","error":{"code":1,"message":"bad key SECRETKEY"}}`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }))
		client, _ := evm.NewClient(server.URL + "/SECRETKEY")
		if _, err := client.Nonce(t.Context(), evm.Address{}, evm.Latest); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v", reply, err)
		}
		server.Close()
	}
}

func TestAnvilTakesOurTransactionsAndFindsThemByNonce(t *testing.T) {
	node, ctx := evmtest.Anvil(t), t.Context()
	account := node.Key.Address()
	inputs := [][]byte{{}, {1}, {0x80}, make([]byte, 55), make([]byte, 56), make([]byte, 300)} // each form of RLP
	var hashes []evm.Hash
	for i, input := range inputs {
		hashes = append(hashes, node.Send(&account, input))
		node.Mine(1 + 3*i)
	}
	head, _ := node.Block(ctx, evm.Latest)
	if final, err := node.Block(ctx, evm.Finalized); err != nil || final.Number != head.Number-evmtest.Finality {
		t.Errorf("block %d is final at %d: %v", final.Number, head.Number, err)
	}
	for nonce, hash := range hashes {
		if tx, err := node.ByNonce(ctx, account, evm.Quantity(nonce), head.Number); err != nil || tx.Hash != hash || !bytes.Equal(tx.Input, inputs[nonce]) {
			t.Errorf("nonce %d: %+v, %v", nonce, tx, err)
		}
		if receipt, _, err := node.Mined(ctx, hash); err != nil || receipt.Reverted() {
			t.Errorf("nonce %d: %+v, %v", nonce, receipt, err)
		}
	}
	if _, _, err := node.Mined(ctx, evm.Hash{1}); !errors.Is(err, evm.ErrNotFound) {
		t.Errorf("a transaction that was never sent: %v", err)
	}
}
