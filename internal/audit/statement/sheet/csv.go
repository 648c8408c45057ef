package sheet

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
)

// A csvFile is CSV as a spreadsheet or a bank saves it, from the end of its header on.
type csvFile struct {
	*Sheet
	in        *bufio.Reader
	separator rune
	// raw holds the bytes that the CSV reader has read since the start of its current row.
	raw []byte
	fed int64 // how much it has taken in all
}

// openCSV finds the separator and the header in head, which is the start of in: the
// first row that, cut at some separator, is accepted.
func openCSV(in *bufio.Reader, head []byte, accept func([]string) bool) (*Sheet, error) {
	separators := ",;\t|"
	if len(head) >= 5 && bytes.EqualFold(head[:4], []byte("sep=")) && head[4] < utf8.RuneSelf {
		separators = string(head[4:5]) + separators
	}
	var widest []string
	start, titles := 0, 0
	for line := range bytes.Lines(head) {
		for _, separator := range separators {
			r := newCSV(bytes.NewReader(head[start:]), separator)
			header, _ := r.Read()
			if decode(header); accept(header) {
				end := start + int(r.InputOffset())
				s := &Sheet{Format: CSV, Header: header, Line: bytes.Count(head[:end], []byte("\n"))}
				s.rows = (&csvFile{Sheet: s, in: in, separator: separator}).each
				_, err := in.Discard(end)
				return s, err
			}
			if len(header) > len(widest) {
				widest = header
			}
		}
		if start, titles = start+len(line), titles+1; titles == maxTitleRows {
			break
		}
	}
	return nil, &NoHeaderError{widest}
}

func newCSV(in io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// Read feeds the CSV reader, which would otherwise take in a row of any length.
func (f *csvFile) Read(p []byte) (int, error) {
	if f.raw = bytes.TrimLeft(f.raw, "\n"); len(f.raw) > maxRow {
		return 0, errLongRow
	}
	n, err := f.in.Read(p)
	f.raw, f.fed = append(f.raw, p[:n]...), f.fed+int64(n)
	return n, err
}

func (f *csvFile) each(fn RowFunc) error {
	r := newCSV(f, f.separator)
	r.ReuseRecord = true
	for line := f.Line; ; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if line++; len(cells) > 0 {
			line, _ = r.FieldPos(0)
			line += f.Line
		}
		if err == nil {
			err = f.check(cells, r.InputOffset())
		}
		if err != nil {
			return atLine(line, err)
		}
		decode(cells)
		if err := fn(line, cells); err != nil {
			return err
		}
	}
}

// check looks at the row that ends at an offset.
func (f *csvFile) check(cells []string, end int64) error {
	length := len(f.raw) - int(f.fed-end)
	raw := bytes.TrimLeft(f.raw[:length], "\n")
	if f.raw = f.raw[length:]; len(raw) > maxRow {
		return errLongRow
	}
	for _, cell := range cells {
		// A stray quote is let pass, unless it has swallowed the rows after it.
		if strings.Contains(cell, "\n") && !bytes.Contains(raw, []byte(`"`+strings.ReplaceAll(cell, `"`, `""`)+`"`)) {
			return errors.New("a quotation mark is not closed")
		}
	}
	if slices.ContainsFunc(cells[min(len(cells), len(f.Header)):], func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
		return fmt.Errorf("the row has %d cells and the header %d: put quotes around a value that holds %q", len(cells), len(f.Header), f.separator)
	}
	return nil
}
