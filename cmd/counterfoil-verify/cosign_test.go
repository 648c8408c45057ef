package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestTheLogTakesADraftFromThisProgram(t *testing.T) {
	log := logtest.New(t)
	ref := log.Report(log.Expect(logtest.Payment("order", "100"), chain.Proceed), receipt.Succeeded).Ref
	packet, err := log.Prove(t.Context(), ref, nil)
	logtest.Must(t, err)
	pem, err := keys.Marshal(forge.Key("reviewer"))
	logtest.Must(t, err)
	keyFile := filepath.Join(t.TempDir(), "key.pem")
	logtest.Must(t, os.WriteFile(keyFile, pem, 0o600))

	cmd := exec.CommandContext(t.Context(), "counterfoil-verify", "cosign", "-", "--key", keyFile, "--role", "reviewer")
	cmd.Stdin = bytes.NewReader(packet)
	out, err := cmd.Output()
	logtest.Must(t, err)
	draft, err := auditor.ReadDraft(bytes.NewReader(out))
	logtest.Must(t, err)
	if signed, err := log.Append(t.Context(), draft); err != nil || signed.Role != "reviewer" || len(log.Current(ref).Cosigners) != 1 {
		t.Errorf("got %+v, %v", signed, err)
	}
}
