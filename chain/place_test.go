package chain_test

import (
	"os"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
)

func TestAMistypedURLIsNotTakenForAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, place := range []string{"postgres:/bot:hunter2@127.0.0.1/db", "host=127.0.0.1 password=hunter2", "HTTPS:hunter2@127.0.0.1"} {
		if _, err := chain.Create(t.Context(), place, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", place, err)
		}
	}
	if made, err := os.ReadDir("."); len(made) > 0 || err != nil {
		t.Errorf("made %v (%v)", made, err)
	}
}
