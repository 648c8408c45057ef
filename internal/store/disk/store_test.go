package disk

import (
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T, first *store.Batch) func() store.Store {
		dir := filepath.Join(t.TempDir(), "log")
		must(t, Create(t.Context(), dir, first, nil))
		return func() store.Store { return open(t, dir) }
	})
}
