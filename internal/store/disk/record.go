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

// seal joins the parts into a value, and appends its checksum to make a record.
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

// unseal checks a record's checksum and returns its value, which is never nil.
func unseal(key, record []byte) ([]byte, error) {
	n := len(record) - sumSize
	if n < 0 || sumOf(record) != checksum(key, record[:n]) {
		return nil, damaged("the record %x fails its checksum", key)
	}
	return record[:n:n], nil
}

func sumOf(record []byte) uint32 { return be.Uint32(record[len(record)-sumSize:]) }

func stateKey(key string) []byte { return append([]byte{'s'}, key...) }

// A body's key is a prefix made from its action's ref, and then a hash of its digest.
// So an action's bodies sort together, and a file named after a key stays in the folder.
const (
	nameSize       = 16
	bodyPrefixSize = 1 + nameSize
)

func bodyPrefix(ref string) []byte {
	sum := sha256.Sum256([]byte(ref))
	return append(append(make([]byte, 0, bodyPrefixSize+nameSize), 'b'), sum[:nameSize]...)
}

func bodyKey(ref, digest string) []byte {
	sum := sha256.Sum256([]byte(digest))
	return append(bodyPrefix(ref), sum[:nameSize]...)
}

// erasureMarkKey is the key of a record which says that a body has been erased,
// but that its bytes may still be in the files.
func erasureMarkKey(bodyKey []byte) []byte { return append([]byte{'e'}, bodyKey...) }

func packKey(first int64) []byte { return be.AppendUint64([]byte{'r'}, uint64(first)) }

func journalKey(commit uint64) []byte {
	return be.AppendUint16([]byte{'j'}, uint16(commit%journalLength))
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrDamaged, fmt.Sprintf(format, args...))
}
