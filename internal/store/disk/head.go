package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"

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

// The head file holds the last acknowledged position. Badger drops a damaged
// tail of its write-ahead log without a word; only this shows it.
func createHead(dir string) error {
	return atomicfile.Write(filepath.Join(dir, headFile), seal([]byte(headFile), position{}.bytes()))
}

func openHead(dir string) (*os.File, position, error) {
	f, err := os.OpenFile(filepath.Join(dir, headFile), os.O_RDWR, 0)
	if err != nil {
		return nil, position{}, required(err)
	}
	b, err := io.ReadAll(io.LimitReader(f, positionSize+sumSize))
	if err == nil {
		if b, err = unseal([]byte(headFile), b); err != nil || len(b) != positionSize {
			err = damaged("%s fails its checksum", f.Name())
		}
	}
	if err != nil {
		return nil, position{}, errors.Join(err, f.Close())
	}
	return f, parsePosition(b), nil
}

// writeHead does not sync. What it writes survives a kill at once, and a power cut only after the next sync.
func writeHead(f *os.File, p position) error {
	_, err := f.WriteAt(seal([]byte(headFile), p.bytes()), 0)
	return err
}
