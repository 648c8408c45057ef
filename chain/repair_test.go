package chain_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

func TestRepairPassesOverOnlyATableThatHeldNothing(t *testing.T) {
	l := logtest.New(t)
	l.Expect(payment("order", "1"), chain.Proceed)
	must(t, l.Close())

	// As a failed sync leaves it: the manifest names a table that is not there.
	change, err := proto.Marshal(&pb.ManifestChangeSet{Changes: []*pb.ManifestChange{{Id: 99, Op: pb.ManifestChange_CREATE}}})
	must(t, err)
	path := filepath.Join(l.Dir, "db", "MANIFEST")
	manifest, err := os.ReadFile(path)
	must(t, err)
	manifest = binary.BigEndian.AppendUint32(manifest, uint32(len(change)))
	manifest = binary.BigEndian.AppendUint32(manifest, crc32.Checksum(change, crc32.MakeTable(crc32.Castagnoli)))
	must(t, os.WriteFile(path, append(manifest, change...), 0o600))
	if _, err := chain.Open(t.Context(), l.Dir, nil); !errors.Is(err, chain.ErrDamaged) {
		t.Fatalf("before the repair: %v", err)
	}
	_, err = engine.Repair(t.Context(), l.Dir, engine.Options{Clock: l.Now})
	must(t, err)
	l.Restart()
	l.Expect(payment("order", "1"), chain.Pending)

	must(t, l.Close())
	must(t, os.Remove(filepath.Join(l.Dir, "db", "000001.sst")))
	if _, err := engine.Repair(t.Context(), l.Dir, engine.Options{Clock: l.Now}); !errors.Is(err, chain.ErrDamaged) {
		t.Errorf("with receipts really lost: %v", err)
	}
}
