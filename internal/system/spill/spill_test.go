package spill

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func useTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

// agree drives m and a Go map with the same seeded puts and gets.
func agree(t *testing.T, m *Map, keys, rounds int) {
	t.Helper()
	random, model := rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
	for round := range rounds {
		key := fmt.Sprint(random.IntN(keys))
		if got, err := m.Get(key); err != nil || !bytes.Equal(got, model[key]) || (got == nil) != (model[key] == nil) {
			t.Fatalf("round %d, key %s: got %q, %v; want %q", round, key, got, err, model[key])
		}
		model[key] = bytes.Repeat(fmt.Append(nil, round), random.IntN(40))
		m.Put(key, model[key])
	}
}

func TestOnDisk(t *testing.T) {
	dir := t.TempDir()
	useTempDir(t, dir)
	m := New()
	agree(t, m, 50_000, 80_000)
	m.Close()
	if left, _ := os.ReadDir(dir); m.records.written == 0 || len(left) > 0 {
		t.Errorf("wrote %d bytes, and left %v", m.records.written, left)
	}
}

func TestWithNoTemporaryFolder(t *testing.T) {
	useTempDir(t, filepath.Join(t.TempDir(), "missing"))
	m := New()
	defer m.Close()
	if agree(t, m, 20_000, 40_000); !m.records.stuck {
		t.Error("the buffer never tried a file")
	}
}

func TestKeysWithOneHash(t *testing.T) {
	m := &Map{hash: func(string) uint64 { return 1<<64 - 1 }}
	defer m.Close()
	agree(t, m, 200, 2000)
}

func TestFailedReadIsNotAbsence(t *testing.T) {
	m := New()
	defer m.Close()
	m.Put("old", make([]byte, memoryLimit))
	if err := m.records.file.Truncate(0); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"old", "other"} {
		if _, err := m.Get(key); err == nil {
			t.Errorf("%s: no error", key)
		}
	}
}

// The verifier has 100 bytes for an action's four keys, and the garbage collector doubles what is live.
func TestIndexIsSmall(t *testing.T) {
	const keys = 300_000
	m, slots := New(), 0
	defer m.Close()
	for i := range keys {
		m.Put(fmt.Sprint(i), nil)
	}
	for _, s := range m.shards {
		slots += cap(s.slots)
	}
	if perKey := 8 * float64(slots) / keys; perKey > 12 {
		t.Errorf("%.1f bytes a key", perKey)
	}
}

func TestAListKeepsItsOrderPastMemory(t *testing.T) {
	var list List
	defer list.Close()
	const items = 3 * memoryLimit / 1000
	item := func(i int) string { return fmt.Sprintf("%01000d", i) }
	for i := range items {
		list.Add(item(i))
	}
	n := 0
	err := list.Each(func(got string) error {
		if n++; got != item(n-1) {
			return fmt.Errorf("item %d differs", n-1)
		}
		return nil
	})
	if err != nil || n != items || list.items.written == 0 {
		t.Errorf("%d items, %d bytes in the file: %v", n, list.items.written, err)
	}
}
