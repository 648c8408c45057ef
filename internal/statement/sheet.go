package statement

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/width"
)

// The header is looked for in this much of the file.
const (
	maxTitleRows  = 100
	maxTitleBytes = 256 << 10
)

const maxRow = 64 << 10

// A sheet is a CSV file from its header on.
type sheet struct {
	data      []byte
	separator rune
	header    []string
	columns   columns
	skipped   int // the lines before data
}

// openSheet finds the separator and the header: the first row that, cut at some
// separator, has the columns that are needed.
func openSheet(data []byte, named map[role]string) (*sheet, error) {
	data, err := plainText(data)
	if err != nil {
		return nil, err
	}
	separators := ",;\t|"
	if first, _, _ := bytes.Cut(data, []byte("\n")); len(first) >= 5 && bytes.EqualFold(first[:4], []byte("sep=")) && first[4] < utf8.RuneSelf {
		separators = string(first[4:5]) + separators
	}
	var widest []string
	for start, line := 0, 0; start < min(len(data), maxTitleBytes) && line < maxTitleRows; line++ {
		for _, separator := range separators {
			r := newCSV(data[start:min(len(data), start+maxTitleBytes)], separator)
			header, _ := r.Read()
			if found, ok := findColumns(header, named); ok {
				end := start + int(r.InputOffset())
				return &sheet{data[end:], separator, header, found, bytes.Count(data[:end], []byte("\n"))}, nil
			}
			if len(header) > len(widest) {
				widest = header
			}
		}
		start += 1 + bytes.IndexByte(data[start:], '\n')
	}
	return nil, missingColumns(widest, named)
}

// plainText returns UTF-8 in which every line ends with a line feed.
func plainText(data []byte) (_ []byte, err error) {
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("the file is empty")
	case bytes.IndexByte(data, 0) >= 0 || bytes.HasPrefix(data, []byte("%PDF")):
		return nil, errors.New("this is not text; save the statement as CSV")
	case !utf8.Valid(data):
		if data, err = charmap.Windows1252.NewDecoder().Bytes(data); err != nil {
			return nil, err
		}
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	if !bytes.HasSuffix(data, []byte("\n")) {
		data = append(data, '\n')
	}
	return data, nil
}

func newCSV(data []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// each calls fn with every row that is neither blank nor the header again.
func (s *sheet) each(fn func(line int, cells []string) error) error {
	r := newCSV(s.data, s.separator)
	r.ReuseRecord = true
	for {
		start := r.InputOffset()
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		line += s.skipped
		if slices.Equal(cells, s.header) {
			continue
		}
		if err = s.tidy(cells, bytes.TrimLeft(s.data[start:r.InputOffset()], "\n")); err == nil && slices.ContainsFunc(cells, filled) {
			err = fn(line, cells)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func filled(cell string) bool { return cell != "" }

func (s *sheet) tidy(cells []string, raw []byte) error {
	if len(raw) > maxRow {
		return errors.New("the row is past the limit of 64 KiB; a quotation mark may be left open")
	}
	for i, cell := range cells {
		// A stray quote is let pass, unless it has swallowed the rows after it.
		if strings.Contains(cell, "\n") && !bytes.Contains(raw, []byte(`"`+strings.ReplaceAll(cell, `"`, `""`)+`"`)) {
			return errors.New("a quotation mark is not closed")
		}
		cell = strings.TrimSpace(width.Fold.String(cell))
		if len(cell) > 2 && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) {
			cell = cell[2 : len(cell)-1]
		}
		cells[i] = strings.TrimPrefix(cell, "'")
	}
	if slices.ContainsFunc(cells[min(len(cells), len(s.header)):], filled) {
		return fmt.Errorf("the row has %d cells and the header %d: put quotes around a value that holds %q", len(cells), len(s.header), s.separator)
	}
	return nil
}
