package statement

import (
	"bufio"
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

	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	maxSheet = 256 << 20
	maxRow   = 64 << 10
	// The header is looked for in this much of the file.
	maxTitleRows  = 100
	maxTitleBytes = 256 << 10
)

var (
	errNotText   = errors.New("this is not text; save it as CSV")
	errLongRow   = errors.New("the row is past the limit of 64 KiB; a quotation mark may be left open")
	errLongSheet = errors.New("the file is past the limit of 256 MiB")
	errNoHeader  = errors.New("no row is a header")
)

// A sheet is a CSV file as a spreadsheet or a bank saves it. It is read once.
type sheet struct {
	in        *bufio.Reader
	separator rune
	header    []string
	skipped   int // the lines up to the header's end
	// raw holds the bytes that the CSV reader has read since the start of its current row.
	raw []byte
	fed int64 // how much it has taken in all
}

// openSheet finds the separator and the header: the first row that, cut at some
// separator, is accepted. With errNoHeader, the sheet's header is the widest row.
func openSheet(file io.Reader, accept func(header []string) bool) (*sheet, error) {
	s := &sheet{in: bufio.NewReaderSize(&lineFeeds{in: text.NewReader(file)}, maxTitleBytes)}
	head, err := s.in.Peek(maxTitleBytes)
	switch {
	case bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("%PDF")):
		return nil, errNotText
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("the file is empty")
	}
	separators := ",;\t|"
	if len(head) >= 5 && bytes.EqualFold(head[:4], []byte("sep=")) && head[4] < utf8.RuneSelf {
		separators = string(head[4:5]) + separators
	}
	start := 0
	for line := range bytes.Lines(head) {
		for _, separator := range separators {
			r := newCSV(bytes.NewReader(head[start:]), separator)
			header, _ := r.Read()
			if decode(header); accept(header) {
				end := start + int(r.InputOffset())
				s.separator, s.header, s.skipped = separator, header, bytes.Count(head[:end], []byte("\n"))
				_, err := s.in.Discard(end)
				return s, err
			}
			if len(header) > len(s.header) {
				s.header = header
			}
		}
		if start, s.skipped = start+len(line), s.skipped+1; s.skipped == maxTitleRows {
			break
		}
	}
	return s, errNoHeader
}

// lineFeeds turns CRLF and CR into LF, and stops at the limit of a sheet.
type lineFeeds struct {
	in      io.Reader
	read    int64
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (kept int, err error) {
	n, err := l.in.Read(p)
	if l.read += int64(n); l.read > maxSheet {
		return 0, errLongSheet
	}
	for _, c := range p[:n] {
		if c != '\n' || !l.afterCR {
			if p[kept] = c; c == '\r' {
				p[kept] = '\n'
			}
			kept++
		}
		l.afterCR = c == '\r'
	}
	return kept, err
}

func newCSV(in io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// decode reads as Windows-1252 each cell that is not UTF-8.
func decode(cells []string) {
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			cells[i], _ = charmap.Windows1252.NewDecoder().String(cell) // it has a character for every byte
		}
	}
}

// Read feeds the CSV reader, which would otherwise take in a row of any length.
func (s *sheet) Read(p []byte) (int, error) {
	if s.raw = bytes.TrimLeft(s.raw, "\n"); len(s.raw) > maxRow {
		return 0, errLongRow
	}
	n, err := s.in.Read(p)
	s.raw, s.fed = append(s.raw, p[:n]...), s.fed+int64(n)
	return n, err
}

// each calls fn with every row that is neither blank nor the header again.
func (s *sheet) each(fn func(line int, cells []string) error) error {
	r := newCSV(s, s.separator)
	r.ReuseRecord = true
	for line := s.skipped; ; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if line++; len(cells) > 0 {
			line, _ = r.FieldPos(0)
			line += s.skipped
		}
		if err == nil {
			err = s.takeRow(cells, r.InputOffset())
		}
		if err == nil && slices.ContainsFunc(cells, filled) {
			err = fn(line, cells)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func filled(cell string) bool { return cell != "" }

// takeRow checks the row that ends at an offset, and tidies its cells.
func (s *sheet) takeRow(cells []string, end int64) error {
	length := len(s.raw) - int(s.fed-end)
	raw := bytes.TrimLeft(s.raw[:length], "\n")
	s.raw = s.raw[length:]
	switch {
	case len(raw) > maxRow:
		return errLongRow
	case bytes.IndexByte(raw, 0) >= 0:
		return errNotText
	}
	for _, cell := range cells {
		// A stray quote is let pass, unless it has swallowed the rows after it.
		if strings.Contains(cell, "\n") && !bytes.Contains(raw, []byte(`"`+strings.ReplaceAll(cell, `"`, `""`)+`"`)) {
			return errors.New("a quotation mark is not closed")
		}
	}
	if decode(cells); slices.Equal(cells, s.header) {
		clear(cells)
	}
	for i, cell := range cells {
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
