package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// A position says how far a log has got.
type position struct {
	commit uint64 // batches committed; also the Badger version of the last one
	size   int64  // receipts held
}

const positionSize = 16

func (p position) bytes() []byte {
	return be.AppendUint64(be.AppendUint64(nil, p.commit), uint64(p.size))
}

func parsePosition(b []byte) position {
	return position{commit: be.Uint64(b), size: int64(be.Uint64(b[8:]))}
}

// A head is the file that holds the last acknowledged position. Badger drops a damaged
// tail of its write-ahead log without a word; only this shows it.
type head struct {
	*os.File
	info fs.FileInfo

	mu     sync.Mutex
	record []byte // what the file should hold
}

func createHead(dir string) error {
	return atomicfile.Write(filepath.Join(dir, headFile), seal([]byte(headFile), position{}.bytes()))
}

func openHead(dir string) (*head, position, error) {
	f, err := os.OpenFile(filepath.Join(dir, headFile), os.O_RDWR, 0)
	if err != nil {
		return nil, position{}, required(err)
	}
	h := &head{File: f}
	if h.info, err = f.Stat(); err == nil {
		h.record, err = h.read()
	}
	if err != nil {
		return nil, position{}, errors.Join(err, f.Close())
	}
	b, err := unseal([]byte(headFile), h.record)
	if err != nil || len(b) != positionSize {
		return nil, position{}, errors.Join(damaged("%s fails its checksum", f.Name()), f.Close())
	}
	return h, parsePosition(b), nil
}

func (h *head) read() ([]byte, error) {
	record := make([]byte, positionSize+sumSize)
	n, err := h.ReadAt(record, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return record[:n], err
}

// write does not sync. What it writes survives a kill at once, and a power cut only after the next sync.
func (h *head) write(p position) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	record := seal([]byte(headFile), p.bytes())
	_, err := h.WriteAt(record, 0)
	if err == nil {
		h.record = record
	}
	return err
}

// check fails if the file has been replaced or written over, as when an older copy of
// the log is put into the folder.
func (h *head) check() error {
	if err := expect(h.Name(), h.info); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	record, err := h.read()
	if err == nil && !bytes.Equal(record, h.record) {
		return replaced(h.Name())
	}
	return err
}
