// Package sheet reads a download as a header and rows of text, whether it is CSV, an
// Excel workbook, CAMT.053 or OFX. It knows nothing of what the columns mean.
//
// The usual Go libraries for workbooks and OFX link an HTTP client, which the offline
// verifier must not, so these stand on archive/zip and encoding/xml.
package sheet

import (
	"bufio"
	"bytes"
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

// MaxSize is the most text that a file may hold.
const MaxSize = 256 << 20

const (
	maxRow = 64 << 10
	// The header is looked for in this much of the file.
	maxTitleRows  = 100
	maxTitleBytes = 256 << 10
)

// ErrTooLong is for a file past MaxSize.
var ErrTooLong = errors.New("the file is past the limit of 256 MiB")

var (
	errNotText = errors.New("this is not text; save it as CSV or .xlsx")
	errLongRow = errors.New("the row is past the limit of 64 KiB; a quotation mark may be left open")
)

// A NoHeaderError says that no row was accepted as the header.
type NoHeaderError struct{ Widest []string }

func (*NoHeaderError) Error() string { return "no row is a header" }

// A Format is a kind of file.
type Format string

// The formats. CAMT and OFX have no header of their own, and are given that of an entry.
const (
	CSV  Format = "csv"
	XLSX Format = "xlsx"
	CAMT Format = "camt.053"
	OFX  Format = "ofx"
)

// A RowFunc takes a row's cells, which it must not keep. In CAMT and OFX, which may be
// all on one line, the line is the transaction's place in the file.
type RowFunc func(line int, cells []string) error

// A Sheet is one table of a file. Its rows can be read once.
type Sheet struct {
	Format Format
	Name   string // in a workbook
	Header []string
	Line   int // on which the header ends
	rows   func(RowFunc) error
}

// A Reader finds the tables in a file.
type Reader struct {
	// Accept reports whether a row is a header. Title rows may stand above it.
	Accept func(header []string) bool
	// Use is called with each table. Only a workbook has several.
	Use func(*Sheet) error
	// Note, if set, hears of what was not read or does not add up.
	Note func(string)
}

var (
	ofxStart  = text.Pattern(`(?is)^\s*(OFXHEADER|(<[?!].*?>\s*)*<OFX[\s>])`)
	camtStart = text.Pattern(`(?s)^\s*<.*[<:]BkToCstmr(Stmt|AcctRpt|DbtCdtNtfctn)[\s>]`)
	xmlStart  = text.Pattern(`(?i)^\s*<(\?xml|!doctype|html|document)`)
)

// Read tells the format from the content, since a download's name is often wrong.
func (r Reader) Read(file io.Reader) error {
	if r.Note == nil {
		r.Note = func(string) {}
	}
	raw := bufio.NewReader(file)
	switch magic, _ := raw.Peek(4); string(magic) { // an error comes again below
	case "PK\x03\x04":
		return r.readWorkbook(raw)
	case "\xd0\xcf\x11\xe0":
		return errors.New("this is an old .xls workbook, or one with a password; save it as CSV, or as .xlsx with none")
	}
	in := bufio.NewReaderSize(&lineFeeds{in: text.NewReader(raw)}, maxTitleBytes)
	head, err := in.Peek(maxTitleBytes)
	switch start := head[:min(len(head), 8<<10)]; {
	case bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("%PDF")):
		return errNotText
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(bytes.TrimSpace(head)) == 0:
		return errors.New("the file is empty")
	case ofxStart().Match(start):
		return r.Use(&Sheet{Format: OFX, Header: entryHeader, rows: func(fn RowFunc) error { return readOFX(in, fn) }})
	case camtStart().Match(start):
		return r.Use(&Sheet{Format: CAMT, Header: entryHeader, rows: func(fn RowFunc) error { return readCAMT(in, r.Note, fn) }})
	case xmlStart().Match(start):
		return errors.New("this is XML or HTML, but neither CAMT.053 nor OFX; save it as CSV or .xlsx")
	}
	s, err := openCSV(in, head, r.Accept)
	if err != nil {
		return err
	}
	return r.Use(s)
}

// Each calls fn with every row that is neither blank nor the header again.
func (s *Sheet) Each(fn RowFunc) error {
	total := 0
	return s.rows(func(line int, cells []string) error {
		size, err := s.tidy(cells)
		// A small workbook can repeat one long string in every row.
		if total += size; total > MaxSize {
			err = ErrTooLong
		}
		if err == nil && slices.ContainsFunc(cells, filled) {
			err = fn(line, cells)
		}
		return atLine(line, err)
	})
}

func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// tidy takes off what a spreadsheet puts around a value.
func (s *Sheet) tidy(cells []string) (size int, err error) {
	if slices.Equal(cells, s.Header) {
		clear(cells)
	}
	for i, cell := range cells {
		if size += len(cell) + 1; strings.IndexByte(cell, 0) >= 0 {
			return 0, errNotText
		}
		cell = strings.TrimSpace(width.Fold.String(cell))
		if len(cell) > 2 && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) {
			cell = cell[2 : len(cell)-1]
		}
		cells[i] = strings.TrimPrefix(cell, "'")
	}
	return size, nil
}

func filled(cell string) bool { return cell != "" }

// decode reads as Windows-1252 each cell that is not UTF-8.
func decode(cells []string) {
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			cells[i], _ = charmap.Windows1252.NewDecoder().String(cell) // it has a character for every byte
		}
	}
}

// lineFeeds turns CRLF and CR into LF, and stops at MaxSize.
type lineFeeds struct {
	in      io.Reader
	read    int64
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (kept int, err error) {
	n, err := l.in.Read(p)
	if l.read += int64(n); l.read > MaxSize {
		return 0, ErrTooLong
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
