package disk

import (
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
	"google.golang.org/protobuf/proto"
)

// checkTables looks for the damage that Badger handles worst, and counts the
// tables at level 0. Without a manifest Badger would delete every table, and
// on a bad end of a table it panics in a goroutine that we cannot guard.
func checkTables(opt badger.Options) (level0 int, err error) {
	f, err := os.Open(filepath.Join(opt.Dir, manifestFile))
	if err != nil {
		return 0, required(err)
	}
	defer func() { _ = f.Close() }()
	manifest, _, err := badger.ReplayManifestFile(f, opt.ExternalMagicVersion, opt)
	if err != nil {
		return 0, damaged("%s: %v", f.Name(), err)
	}
	for number, t := range manifest.Tables {
		if t.Level == 0 {
			level0++
		}
		if err := checkTableEnd(table.NewFilename(number, opt.Dir)); err != nil {
			return 0, err
		}
	}
	return level0, nil
}

// checkTableEnd checks the last block, and the lengths that lead to it. Badger
// checks the table's index itself, once those lengths are in range.
func checkTableEnd(path string) (err error) {
	f, err := os.Open(path)
	if err != nil {
		return required(err)
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return damaged("%s is empty", path)
	}
	data, err := z.Mmap(f, false, info.Size())
	if err != nil {
		return err
	}
	defer func() {
		if _ = z.Munmap(data); recover() != nil {
			err = damaged("%s is cut short or garbled", path)
		}
	}()
	rest, _ := cutLast(data)
	_, offsets := cutLast(rest)
	var last fb.BlockOffset
	tableIndex := fb.GetRootAsTableIndex(offsets, 0)
	tableIndex.Offsets(&last, tableIndex.OffsetsLength()-1)
	block, encoded := cutLast(data[last.Offset():][:last.Len()])
	var sum pb.Checksum
	if proto.Unmarshal(encoded, &sum) != nil || sum.Sum != uint64(crc32.Checksum(block, castagnoli)) {
		return damaged("%s fails its checksum", path)
	}
	return nil
}

// cutLast splits off a field that is followed by its length. It panics on a bad one.
func cutLast(b []byte) (rest, field []byte) {
	end := len(b) - 4
	start := end - int(be.Uint32(b[end:]))
	return b[:start], b[start:end]
}
