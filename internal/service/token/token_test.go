package token

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"
)

func TestChangesAtOnceAreAllKept(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "tokens.jsonl")}
	var changes sync.WaitGroup
	for i := range 8 {
		changes.Go(func() {
			secret, err := Create(file.Path, Token{Name: fmt.Sprint(i), Role: Auditor})
			if err == nil && i%2 == 0 {
				err = Revoke(file.Path, fmt.Sprint(i))
			}
			if _, found, _ := file.Find(secret); err != nil || found != (i%2 == 1) {
				t.Errorf("token %d: found is %v; %v", i, found, err)
			}
		})
	}
	changes.Wait()
	for _, bad := range []Token{{Name: "1", Role: Auditor}, {Name: "a b", Role: Auditor}, {Name: "a", Role: "root"},
		{Name: "a", Role: Agent}, {Name: "a", Role: Operator, Agent: "a"}, {Name: "a", Role: Agent, Agent: "counterfoil"}} {
		if _, err := Create(file.Path, bad); err == nil {
			t.Errorf("%+v was made", bad)
		}
	}
	if tokens, err := Read(file.Path); len(tokens) != 4 {
		t.Errorf("%d tokens are left; %v", len(tokens), err)
	}
}
