package backup

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	maxBodies = 3       // a receipt names no more
	maxValue  = 2 << 20 // of an export, with the space before it
)

// An Item is a receipt with its bodies or, last of all, the checkpoint.
type Item struct {
	Entry      *wire.Entry
	Bodies     [][]byte
	Checkpoint []byte
}

// A Reader reads a backup or an export.
type Reader struct {
	// Key is the key file that a backup holds, if any.
	Key []byte
	// Next returns the checkpoint only once the file is known to be whole.
	Next func() (Item, error)
}

// NewReader takes either kind of file, compressed with gzip or not.
func NewReader(r io.Reader) (*Reader, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	if start, _ := in.Peek(2); string(start) == "\x1f\x8b" {
		plain, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(plain, 64<<10)
	}
	if IsBackup(in) {
		return openBackup(in)
	}
	x := &export{limit: &io.LimitedReader{R: text.NewReader(in)}}
	x.values = json.NewDecoder(x.limit)
	return &Reader{Next: x.next}, nil
}

type export struct {
	limit  *io.LimitedReader
	values *json.Decoder
}

func (x *export) value() (value json.RawMessage, err error) {
	x.limit.N = maxValue
	if err = x.values.Decode(&value); err != nil && x.limit.N == 0 {
		err = errors.New("a value is past the limit of 2 MiB")
	}
	return value, err
}

func (x *export) next() (item Item, err error) {
	value, err := x.value()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return item, errors.New("the export is cut short: it does not end with a checkpoint")
	} else if err != nil {
		return item, fmt.Errorf("it cannot be read as a backup or an export: %w", err)
	}
	if item.Entry, item.Checkpoint, err = wire.Parse(value); err != nil || item.Entry != nil {
		return item, err
	}
	if _, err := x.value(); !errors.Is(err, io.EOF) {
		return item, errors.New("nothing may follow the checkpoint of an export")
	}
	return item, nil
}
