// Package backup writes backups, and reads backups and exports. It judges only
// the form of a file; docs/operators/runbook.md gives that of a backup.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

const (
	magic   = "counterfoil backup "
	heading = magic + "1\n"
)

// The kinds of frame, in the order in which they come.
const (
	Key        = 'k' // the file of the signing key, if it was asked for
	Body       = 'b' // of the next receipt
	Receipt    = 'r' // a line of an export
	Checkpoint = 'c' // the signed note
	end        = 'z' // the SHA-256 of all before this frame
)

var errCut = errors.New("the backup is cut short")

// IsBackup reports whether a file that is not compressed starts as a backup does.
func IsBackup(in *bufio.Reader) bool {
	start, _ := in.Peek(len(magic))
	return string(start) == magic
}

// A Writer writes a backup. After an error, every call returns that error.
type Writer struct {
	out  *bufio.Writer
	sum  hash.Hash
	both io.Writer
}

// NewWriter starts a backup.
func NewWriter(w io.Writer) *Writer {
	out, sum := bufio.NewWriterSize(w, 64<<10), sha256.New()
	both := io.MultiWriter(sum, out)
	_, _ = io.WriteString(both, heading)
	return &Writer{out, sum, both}
}

// Frame writes a kind, a length of four bytes, and data.
func (w *Writer) Frame(kind byte, data []byte) error {
	_, _ = w.both.Write(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(data))))
	_, err := w.both.Write(data)
	return err
}

// Close ends the backup.
func (w *Writer) Close() error {
	_ = w.Frame(end, w.sum.Sum(nil))
	return w.out.Flush()
}

type backup struct {
	in  *bufio.Reader
	sum hash.Hash
}

func openBackup(in *bufio.Reader) (*Reader, error) {
	b := &backup{in, sha256.New()}
	line, _ := in.ReadSlice('\n')
	if b.sum.Write(line); string(line) != heading {
		return nil, fmt.Errorf("the backup starts %.30q: it is of a newer format, or was copied as text", line)
	}
	r := &Reader{Next: b.next}
	var err error
	if kind, _ := in.Peek(1); len(kind) == 1 && kind[0] == Key {
		_, r.Key, err = b.frame()
	}
	return r, err
}

func (b *backup) frame() (kind byte, data []byte, err error) {
	var header [5]byte
	if _, err = io.ReadFull(b.in, header[:]); err == nil {
		size := binary.BigEndian.Uint32(header[1:])
		if size > syntax.MaxBody {
			return 0, nil, errors.New("the backup is damaged: a frame is past the limit of 16 MiB")
		}
		data = make([]byte, size)
		_, err = io.ReadFull(b.in, data)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCut
	}
	b.sum.Write(header[:])
	b.sum.Write(data)
	return header[0], data, err
}

func (b *backup) next() (item Item, err error) {
	for {
		kind, data, err := b.frame()
		switch {
		case err != nil:
			return item, err
		case kind == Body && len(item.Bodies) < maxBodies:
			item.Bodies = append(item.Bodies, data)
			continue
		case kind == Receipt && len(data) > 2*syntax.MaxReceipt:
			return item, errors.New("the backup is damaged: a receipt is past the limit of 128 KiB")
		case kind == Receipt:
			if item.Entry, _, err = wire.Parse(data); err != nil || item.Entry != nil {
				return item, err
			}
		case kind == Checkpoint && item.Bodies == nil:
			return Item{Checkpoint: data}, b.finish()
		}
		return item, fmt.Errorf("the backup is damaged: a frame of kind %q is out of place", kind)
	}
}

func (b *backup) finish() error {
	want := b.sum.Sum(nil)
	kind, sum, err := b.frame()
	if err != nil {
		return err
	}
	if _, err := b.in.ReadByte(); kind != end || !bytes.Equal(sum, want) || !errors.Is(err, io.EOF) {
		return errors.New("the backup is damaged: it fails its checksum")
	}
	return nil
}
