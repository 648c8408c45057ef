package disk

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

const (
	headerSize   = 4096
	saltSize     = 16
	idSize       = 12
	slotSize     = idSize + sumSize
	bucketSlots  = 64
	bucketSize   = bucketSlots * slotSize
	firstBuckets = 16
)

// An id stands for a key in the index. The zero id marks a free slot.
type id [idSize]byte

// An index is a hash table, in a mapped file, of every state and body key with its
// record's checksum. Each read from Badger is compared with it, which shows a record
// that Badger has lost or an old one that has come back. It is written from the
// journal only, never from the records that it checks.
type index struct {
	path    string
	file    *os.File
	data    []byte
	buckets uint64
	salt    [saltSize]byte // secret, so that callers cannot choose keys that fill one bucket
	synced  position       // the file on disk reflects every commit up to here
}

func createIndex(dir string) error {
	x := &index{path: filepath.Join(dir, indexFile)}
	_, _ = rand.Read(x.salt[:]) // never fails
	data := make([]byte, headerSize+firstBuckets*bucketSize)
	copy(data, x.header(firstBuckets))
	return atomicfile.Write(x.path, data)
}

func (x *index) header(buckets uint64) []byte {
	return seal([]byte(indexFile), x.synced.bytes(), x.salt[:], be.AppendUint64(nil, buckets))
}

func (x *index) open() (err error) {
	if x.file, err = os.OpenFile(x.path, os.O_RDWR, 0); err != nil {
		return required(err)
	}
	info, err := x.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() <= headerSize {
		return damaged("%s is cut short", x.path)
	}
	if err := x.mapFile(info.Size()); err != nil {
		return err
	}
	h, err := unseal([]byte(indexFile), x.data[:len(x.header(0))])
	if err != nil {
		return damaged("%s fails its checksum", x.path)
	}
	x.synced, x.salt, x.buckets = parsePosition(h), [saltSize]byte(h[positionSize:]), be.Uint64(h[positionSize+saltSize:])
	if uint64(len(x.data)) != headerSize+x.buckets*bucketSize {
		return damaged("%s has the wrong length", x.path)
	}
	return nil
}

func (x *index) mapFile(size int64) (err error) {
	if x.data, err = z.Mmap(x.file, true, size); err == nil {
		_ = z.Madvise(x.data, false) // reading ahead in a hash table is waste
	}
	return err
}

func (x *index) close() (err error) {
	if x.data != nil {
		err = z.Munmap(x.data)
	}
	if x.file != nil {
		err = errors.Join(err, x.file.Close())
	}
	x.data, x.file = nil, nil
	return err
}

func (x *index) id(key []byte) id {
	var buf [256]byte
	sum := sha256.Sum256(append(append(buf[:0], x.salt[:]...), key...))
	sum[idSize-1] |= 1
	return id(sum[:])
}

func (x *index) bucketOf(k id) uint64 { return be.Uint64(k[:]) % x.buckets }

func (x *index) bucket(n uint64) []byte { return x.data[headerSize+n*bucketSize:][:bucketSize] }

// find returns the slot that holds k, else the first free one in its bucket, else nil.
// The bucket has at least so many slots in use.
func (x *index) find(k id) (slot []byte, found bool, used int) {
	word := be.Uint64(k[:])
	for b := x.bucket(x.bucketOf(k)); len(b) >= slotSize; b = b[slotSize:] {
		switch w := be.Uint64(b); {
		case w == word && id(b) == k:
			return b[:slotSize], true, used
		case slot != nil:
		case w == 0 && id(b) == (id{}):
			slot = b[:slotSize]
		default:
			used++
		}
	}
	return slot, false, used
}

// agrees reports whether record (nil for none) is the one last committed under key.
func (x *index) agrees(key, record []byte) bool {
	slot, found, _ := x.find(x.id(key))
	if !found || record == nil {
		return !found && record == nil
	}
	return sumOf(slot) == sumOf(record)
}

func (x *index) flush() error { return errors.Join(z.Msync(x.data), x.file.Sync()) }

// sync makes the table durable, and only then lets the header say so.
func (x *index) sync(p position) error {
	if err := x.flush(); err != nil {
		return err
	}
	x.synced = p
	if _, err := x.file.WriteAt(x.header(x.buckets), 0); err != nil {
		return err
	}
	return x.file.Sync()
}
