package disk

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A record is a value followed by a checksum of its key and itself. Badger's
// own checksums are renewed by compaction, damage and all; this one is not.
const sumSize = 4

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// seal returns the record whose value is the parts, joined.
func seal(key []byte, parts ...[]byte) []byte {
	size := sumSize
	for _, part := range parts {
		size += len(part)
	}
	record := make([]byte, 0, size)
	for _, part := range parts {
		record = append(record, part...)
	}
	return be.AppendUint32(record, checksum(key, record))
}

// unseal returns a record's value, which is never nil.
func unseal(key, record []byte) ([]byte, error) {
	n := len(record) - sumSize
	if n < 0 || sumOf(record) != checksum(key, record[:n]) {
		return nil, damaged("the record %x fails its checksum", key)
	}
	return record[:n:n], nil
}

func sumOf(record []byte) uint32 { return be.Uint32(record[len(record)-sumSize:]) }

func stateKey(key string) []byte { return append([]byte{'s'}, key...) }

// A body's key is its shelf's and then a hash of its digest, so that an action's
// bodies lie together and no name can lead out of the folder.
const (
	nameSize  = 16
	shelfSize = 1 + nameSize
)

func shelfKey(ref string) []byte {
	sum := sha256.Sum256([]byte(ref))
	return append(append(make([]byte, 0, shelfSize+nameSize), 'b'), sum[:nameSize]...)
}

func bodyKey(ref, digest string) []byte {
	sum := sha256.Sum256([]byte(digest))
	return append(shelfKey(ref), sum[:nameSize]...)
}

// doomKey marks an erased body whose bytes may still be in the files.
func doomKey(bodyKey []byte) []byte { return append([]byte{'e'}, bodyKey...) }

func packKey(first int64) []byte { return be.AppendUint64([]byte{'r'}, uint64(first)) }

func journalKey(commit uint64) []byte {
	return be.AppendUint16([]byte{'j'}, uint16(commit%journalLength))
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrDamaged, fmt.Sprintf(format, args...))
}
