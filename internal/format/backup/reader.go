package backup

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

const maxBodies = 3 // the most digests of bodies that one receipt holds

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
	in := bufio.NewReaderSize(text.Gunzip(r), 64<<10)
	if IsBackup(in) {
		return openBackup(in)
	}
	s := wire.NewScanner(in)
	return &Reader{Next: func() (Item, error) { return nextOfExport(s) }}, nil
}

func nextOfExport(s *wire.Scanner) (item Item, err error) {
	value, _, err := s.Next(nil)
	if errors.Is(err, wire.ErrEnd) || wire.Code(err) == "cut_short" {
		return item, errors.New("the export is cut short: it does not end with a checkpoint")
	} else if err != nil {
		return item, fmt.Errorf("it cannot be read as a backup or an export: %w", err)
	}
	if item.Entry, item.Checkpoint, err = wire.Parse(value); err != nil || item.Entry != nil {
		return item, err
	}
	if !errors.Is(s.SkipSpace(), wire.ErrEnd) {
		return item, errors.New("nothing may follow the checkpoint of an export")
	}
	return item, nil
}
