package disk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

const (
	// crowded is how many of a bucket's slots are in use when the index starts to grow.
	// The rest take what is committed meanwhile.
	crowded = bucketSlots - 8
	// growthStep is how many buckets are copied at once. A commit may wait for one step.
	growthStep = 64
)

// beforeGrowthStep is a variable so that tests can hold a growth half done.
var beforeGrowthStep = func(copied uint64) {}

// A growth copies the index into a file of twice its size, in the background. The old
// index stays in use, and each change to a bucket that was already copied is copied again.
// The new file counts only once it has been synced and renamed; a crash before leaves the old.
type growth struct {
	from, to *index
	done     chan struct{} // closed when every bucket is copied, or err is set
	err      error

	mu     sync.Mutex // held to copy buckets, or to change one of the old index
	copied uint64
}

func startGrowth(from *index) *growth {
	g := &growth{from: from, to: &index{path: from.path, salt: from.salt, buckets: 2 * from.buckets}, done: make(chan struct{})}
	go func() {
		defer close(g.done)
		g.err = guard(g.copyAll)
	}()
	return g
}

func (g *growth) copyAll() (err error) {
	if g.to.file, err = os.CreateTemp(filepath.Dir(g.to.path), atomicfile.DraftPrefix+indexFile+"-"); err != nil {
		return err
	}
	// Write the file in full, so that a full disk is an error here and not a fault in the map.
	size, zeros := int64(headerSize+g.to.buckets*bucketSize), make([]byte, 16<<10)
	for at := int64(0); at < size; at += int64(len(zeros)) {
		if _, err := g.to.file.Write(zeros[:min(int64(len(zeros)), size-at)]); err != nil {
			return err
		}
	}
	if err := g.to.mapFile(size); err != nil {
		return err
	}
	for at := uint64(0); at < g.from.buckets; at += growthStep {
		beforeGrowthStep(at)
		g.copyUpTo(min(at+growthStep, g.from.buckets))
	}
	return g.to.flush() // so that the sync before the rename has little left to do
}

func (g *growth) copyUpTo(end uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for ; g.copied < end; g.copied++ {
		g.split(g.copied)
	}
}

// split shares the slots of an old bucket between its two new ones.
func (g *growth) split(n uint64) {
	halves := [2][]byte{g.to.bucket(n), g.to.bucket(n + g.from.buckets)}
	for old := g.from.bucket(n); len(old) > 0; old = old[slotSize:] {
		if id(old) != (id{}) {
			half := &halves[be.Uint64(old)/g.from.buckets%2]
			*half = (*half)[copy(*half, old[:slotSize]):]
		}
	}
	clear(halves[0])
	clear(halves[1])
}

// set changes a slot of the old index, and its copy if there is one yet.
func (g *growth) set(k id, slot, content []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	copy(slot, content)
	if n := g.from.bucketOf(k); n < g.copied {
		g.split(n)
	}
}

func (g *growth) finished() bool {
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

// discard waits for the copy, and removes it.
func (g *growth) discard() {
	if <-g.done; g.to.file != nil {
		name := g.to.file.Name()
		_, _ = g.to.close(), os.Remove(name) // opening removes one that is left
	}
}

// install makes the new index durable as of a position, and then gives it the old one's name.
func (g *growth) install(p position) error {
	name := g.to.file.Name()
	if err := errors.Join(g.from.close(), g.to.sync(p)); err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // which cannot rename a file that is open
		return errors.Join(g.to.close(), os.Rename(name, g.to.path), g.to.open())
	}
	if err := os.Rename(name, g.to.path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(g.to.path))
}

// adoptGrowth waits for the growth and puts its index in use. The install runs in the
// background, as any sync of the index does. The caller holds both of the store's locks.
func (s *Store) adoptGrowth() error {
	g := s.growth
	<-g.done
	if err := s.awaitSync(); err != nil {
		return err
	}
	if s.growth = nil; g.err != nil {
		g.discard()
		return g.err
	}
	s.index = g.to
	if s.startSyncWith(g.install); runtime.GOOS == "windows" {
		return s.awaitSync()
	}
	return nil
}

// adoptGrowthIfReady is adoptGrowth if that would not wait. A growth that failed is
// dropped, since the old index still has room; the next crowded bucket starts another.
func (s *Store) adoptGrowthIfReady() error {
	switch g := s.growth; {
	case g == nil || !g.finished() || s.syncing != nil && len(s.syncing) == 0:
		return nil
	case g.err != nil:
		g.discard()
		s.growth = nil
		return nil
	}
	return s.adoptGrowth()
}
