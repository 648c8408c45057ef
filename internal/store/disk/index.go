package disk

import (
	"bufio"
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
	bucketSize   = 64 * slotSize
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
	if x.data, err = z.Mmap(x.file, true, info.Size()); err != nil {
		return err
	}
	_ = z.Madvise(x.data, false) // reading ahead in a hash table is waste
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

// find returns the slot that holds k, else a free one in its bucket, else nil.
func (x *index) find(k id) (slot []byte, found bool) {
	word := be.Uint64(k[:])
	for b := x.data[headerSize+word%x.buckets*bucketSize:][:bucketSize]; len(b) >= slotSize; b = b[slotSize:] {
		if w := be.Uint64(b); w == word && id(b) == k {
			return b[:slotSize], true
		} else if w == 0 && slot == nil && id(b) == (id{}) {
			slot = b[:slotSize]
		}
	}
	return slot, false
}

// agrees reports whether record (nil for none) is the one last committed under key.
func (x *index) agrees(key, record []byte) bool {
	slot, found := x.find(x.id(key))
	if !found || record == nil {
		return !found && record == nil
	}
	return sumOf(slot) == sumOf(record)
}

// grow doubles the table into a new file, which is written in full so that a
// full disk is an error here and not a fault on some later write to the map.
func (x *index) grow() error {
	var closeErr error
	err := atomicfile.Stream(x.path, func(w *bufio.Writer) {
		header := make([]byte, headerSize)
		copy(header, x.header(2*x.buckets))
		_, _ = w.Write(header)
		bucket := make([]byte, bucketSize)
		for i := range 2 * x.buckets {
			clear(bucket)
			old := x.data[headerSize+i%x.buckets*bucketSize:][:bucketSize]
			for n := 0; len(old) > 0; old = old[slotSize:] {
				if id(old) != (id{}) && be.Uint64(old)&x.buckets == i&x.buckets {
					n += copy(bucket[n:], old[:slotSize])
				}
			}
			_, _ = w.Write(bucket)
		}
		closeErr = x.close() // Windows cannot replace a mapped file
	})
	if err = errors.Join(err, closeErr); err != nil {
		return err
	}
	return x.open()
}

// sync makes the table durable, and only then lets the header say so.
func (x *index) sync(p position) error {
	if err := errors.Join(z.Msync(x.data), x.file.Sync()); err != nil {
		return err
	}
	x.synced = p
	if _, err := x.file.WriteAt(x.header(x.buckets), 0); err != nil {
		return err
	}
	return x.file.Sync()
}
