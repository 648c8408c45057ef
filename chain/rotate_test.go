package chain_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestRotationLocksNobodyOut(t *testing.T) {
	l := logtest.New(t)
	path := filepath.Join(l.Dir, "key.pem")
	first, err := os.ReadFile(path)
	must(t, err)
	open := l.Expect(payment("before", "1"), chain.Proceed)
	second, err := l.Rotate(t.Context(), nil)
	must(t, err)
	l.Report(open, receipt.Succeeded)

	// As a crash would leave it: the receipt is durable, the new key not yet in place.
	must(t, l.Close())
	must(t, os.Rename(path, filepath.Join(l.Dir, "key-"+keys.Public{Key: second.Key}.String()[:16]+".pem")))
	must(t, os.WriteFile(path, first, 0o600))
	l.Restart()
	l.Restart()
	l.Expect(payment("after", "1"), chain.Proceed)

	retired, err := keys.Parse(first, nil)
	must(t, err)
	if _, err := l.Rotate(t.Context(), &chain.Options{Signer: retired}); !errors.Is(err, &receipt.Error{Code: "retired_key"}) {
		t.Errorf("going back to the first key: %v", err)
	}
	l.Verified()
}
