package disk

import (
	"errors"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// smallTable is more than a short-lived process leaves. It is a variable so that
// tests can reach, with small files, the checks that stand behind this one.
var smallTable int64 = 512 << 10

// checkTables looks for the damage that Badger handles worst: without a manifest
// it would delete every table, and on a bad end of a table it panics in a
// goroutine that we cannot guard. It returns the number of tables at level 0
// and the last batch in any table.
func checkTables(opt badger.Options, salvage bool) (level0 int, last uint64, err error) {
	f, err := os.Open(filepath.Join(opt.Dir, manifestFile))
	if err != nil {
		return 0, 0, required(err)
	}
	defer func() { _ = f.Close() }()
	manifest, _, err := badger.ReplayManifestFile(f, opt.ExternalMagicVersion, opt)
	if err != nil {
		return 0, 0, damaged("%s: %v", f.Name(), err)
	}
	base := uint8(math.MaxUint8) // the level that level 0 is compacted into
	for _, t := range manifest.Tables {
		if t.Level == 0 {
			level0++
		} else {
			base = min(base, t.Level)
		}
	}
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	versions := make([]uint64, 1, 1+len(manifest.Tables))
	for number, t := range manifest.Tables {
		if path := table.NewFilename(number, opt.Dir); salvage && t.Level == 0 && !exists(opt.Dir, filepath.Base(path)) {
			if err := atomicfile.Write(path, blankTable()); err != nil {
				return 0, 0, errors.Join(err, checks.Wait())
			}
		}
		// Compaction would spread damage and renew its checksums, or panic, so its input is checked whole.
		// Badger may also begin one at any moment, so small tables always are.
		wholeUpTo := smallTable
		if salvage {
			wholeUpTo = 0
		} else if level0 >= level0Limit && t.Level <= base {
			wholeUpTo = math.MaxInt64
		}
		versions = append(versions, 0)
		version := &versions[len(versions)-1]
		checks.Go(func() error {
			return guard(func() (err error) {
				*version, err = checkTable(table.NewFilename(number, opt.Dir), wholeUpTo)
				return err
			})
		})
	}
	err = checks.Wait()
	return level0, slices.Max(versions), err
}

// blankTable stands in, during a repair, for a table that is gone. After a failed sync
// of the manifest Badger names one that it has removed, and writes the same data to
// the next. If data really is lost, the receipts and the index still show it.
func blankTable() []byte {
	b := table.NewTableBuilder(table.Options{BlockSize: 4 << 10, TableSize: 4 << 10})
	defer b.Close()
	b.Add(y.KeyWithTs([]byte{0}, 0), y.ValueStruct{}, 0)
	return b.Finish()
}

// checkTable checks the last block, or all of them in a table of up to so many bytes, and the
// lengths that lead there. Badger checks the table's index itself, once those are in range.
func checkTable(path string, wholeUpTo int64) (version uint64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, required(err)
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size() == 0 {
		return 0, damaged("%s is empty", path)
	}
	data, err := z.Mmap(f, false, info.Size())
	if err != nil {
		return 0, err
	}
	defer func() {
		if _ = z.Munmap(data); recover() != nil {
			err = damaged("%s is cut short or garbled", path)
		}
	}()
	rest, _ := cutLast(data)
	_, offsets := cutLast(rest)
	tableIndex := fb.GetRootAsTableIndex(offsets, 0)
	for i, more := tableIndex.OffsetsLength()-1, true; more; i, more = i-1, info.Size() <= wholeUpTo && i > 0 {
		var at fb.BlockOffset
		var sum pb.Checksum
		tableIndex.Offsets(&at, i)
		block, encoded := cutLast(data[at.Offset():][:at.Len()])
		if proto.Unmarshal(encoded, &sum) != nil || sum.Sum != uint64(crc32.Checksum(block, castagnoli)) {
			return 0, damaged("%s fails its checksum", path)
		}
	}
	return tableIndex.MaxVersion(), nil
}

// cutLast splits off a field that is followed by its length. It panics on a bad one.
func cutLast(b []byte) (rest, field []byte) {
	end := len(b) - 4
	start := end - int(be.Uint32(b[end:]))
	return b[:start], b[start:end]
}
