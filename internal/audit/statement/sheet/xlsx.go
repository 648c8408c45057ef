package sheet

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	maxPacked  = 32 << 20
	maxParts   = 10_000
	maxStrings = 4_000_000
	maxColumns = 1 << 14 // Excel's own limit
)

var errNotWorkbook = errors.New("this archive is not a whole .xlsx workbook; unpack it, or save it as CSV")

// A workbook is an .xlsx file: a zip archive of XML parts (ECMA-376).
type workbook struct {
	parts    map[string]*zip.File
	unpacked uint64 // the size of the parts that were opened
	sheets   []worksheet
	// shared holds the strings that cells refer to by number.
	shared *spill.Map
	styles styles
}

type worksheet struct{ name, part string }

func (r Reader) readWorkbook(in io.Reader) error {
	w := &workbook{parts: map[string]*zip.File{}, shared: spill.New()}
	defer w.shared.Close()
	if err := w.open(in); err != nil {
		return err
	}
	missing, found := new(NoHeaderError), false
	for _, ws := range w.sheets {
		s, widest, err := w.findHeader(ws, r.Accept)
		if s != nil {
			found, err = true, r.Use(s)
		} else if widest != nil {
			r.Note(fmt.Sprintf("the sheet %.40q has no header that names an id and an amount, and was not read", ws.name))
		}
		if err != nil {
			return fmt.Errorf("sheet %.40q: %w", ws.name, err)
		}
		if len(widest) > len(missing.Widest) {
			missing.Widest = widest
		}
	}
	if !found {
		return missing
	}
	return nil
}

func (w *workbook) open(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, maxPacked+1))
	if err != nil {
		return err
	}
	// Count the archive's entries before the zip reader makes a record of each.
	if len(data) > maxPacked || bytes.Count(data, []byte("PK\x01\x02")) > maxParts {
		return errors.New("the workbook is past the limit of 32 MiB or 10,000 parts; save it as CSV")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errNotWorkbook
	}
	for _, f := range archive.File {
		w.parts[strings.ToLower(strings.TrimPrefix(f.Name, "/"))] = f
	}
	targets, err := w.readRelations()
	if err != nil {
		return err
	}
	return w.read("xl/workbook.xml", func(e *element) error {
		if e.name == "workbookPr" {
			w.styles.from1904, _ = strconv.ParseBool(e.attr("date1904"))
		} else if w.sheets = append(w.sheets, worksheet{e.attr("name"), targets[e.attr("id")]}); len(w.sheets) > maxParts {
			return errNotWorkbook
		}
		return nil
	}, "workbookPr", "sheet")
}

// readRelations reads the strings and the styles, and returns each part by its id.
func (w *workbook) readRelations() (map[string]string, error) {
	targets, kinds := map[string]string{}, map[string]string{}
	err := w.read("xl/_rels/workbook.xml.rels", func(e *element) error {
		target, absolute := strings.CutPrefix(e.attr("Target"), "/")
		if !absolute {
			target = path.Join("xl", target)
		}
		if w.parts[strings.ToLower(target)] != nil && len(targets) < maxParts {
			targets[e.attr("Id")], kinds[path.Base(e.attr("Type"))] = target, target
		}
		return nil
	}, "Relationship")
	if part := kinds["styles"]; part != "" && err == nil {
		err = w.read(part, w.styles.add, "numFmts", "cellXfs")
	}
	if part, count := kinds["sharedStrings"], 0; part != "" && err == nil {
		err = w.read(part, func(e *element) error {
			w.shared.Put(strconv.Itoa(count), []byte("s"+richText(e))) // never empty, which would read as absent
			if count++; count > maxStrings {
				return errors.New("the workbook is past the limit of 4,000,000 strings; save it as CSV")
			}
			return nil
		}, "si")
	}
	return targets, err
}

// read is scan for a part that has not been counted against the limit. The zip reader
// refuses a part that is longer than it says, so the limit holds before any is unpacked.
func (w *workbook) read(part string, fn func(*element) error, names ...string) error {
	f := w.parts[strings.ToLower(part)]
	if f == nil {
		return errNotWorkbook
	}
	if w.unpacked += min(f.UncompressedSize64, MaxSize+1); w.unpacked > MaxSize {
		return fmt.Errorf("unpacked, %w", ErrTooLong)
	}
	return w.scan(part, fn, names...)
}

func (w *workbook) scan(part string, fn func(*element) error, names ...string) error {
	in, err := w.parts[strings.ToLower(part)].Open()
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	return eachElement(text.NewReader(in), fn, names...)
}

// findHeader returns the sheet, or if it has no header its widest row.
func (w *workbook) findHeader(ws worksheet, accept func([]string) bool) (s *Sheet, widest []string, err error) {
	titles, stop := 0, errors.New("stop")
	err = w.read(ws.part, w.rows(func(line int, cells []string) error {
		if len(cells) > len(widest) {
			widest = cells
		}
		if titles++; accept(cells) {
			s = &Sheet{Format: XLSX, Name: ws.name, Header: cells, Line: line}
		} else if titles < maxTitleRows {
			return nil
		}
		return stop
	}), "row")
	if s == nil {
		if errors.Is(err, stop) {
			err = nil
		}
		return nil, widest, err
	}
	s.rows = func(fn RowFunc) error {
		return w.scan(ws.part, w.rows(func(line int, cells []string) error {
			if titles--; titles >= 0 {
				return nil
			}
			return fn(line, cells)
		}), "row")
	}
	return s, nil, nil
}

// rows returns a function that passes fn each row element that has a value. A row or a
// cell that does not give its place follows the one before.
func (w *workbook) rows(fn RowFunc) func(*element) error {
	line := 0
	return func(row *element) error {
		given, _ := strconv.Atoi(row.attr("r"))
		line = cmp.Or(max(given, 0), line+1)
		var cells []string
		at, size := -1, 0
		for _, c := range row.all("c") {
			value, err := w.value(c)
			at, size = cmp.Or(column(c.attr("r")), at+2)-1, size+len(value)
			switch {
			case err != nil:
				return atLine(line, err)
			case at >= maxColumns || size > maxRow:
				return atLine(line, errors.New("the row is past the limit of 64 KiB or 16,384 columns"))
			case value == "":
			case at < len(cells):
				return atLine(line, errors.New("its cells are out of order"))
			default:
				cells = append(append(cells, make([]string, at-len(cells))...), value)
			}
		}
		if cells == nil {
			return nil
		}
		return fn(line, cells)
	}
}

// column returns 28 for a reference such as AB12, and 0 for none.
func column(reference string) (n int) {
	for _, c := range strings.ToUpper(reference) {
		if c < 'A' || c > 'Z' || n > maxColumns {
			break
		}
		n = n*26 + int(c-'A') + 1
	}
	return n
}

// value returns a cell's text. For a formula that is its last result.
func (w *workbook) value(c *element) (string, error) {
	v := c.first("v").text()
	switch kind := c.attr("t"); {
	case kind == "inlineStr" && len(c.all("is")) > 0:
		return richText(c.all("is")[0]), nil
	case v == "" && len(c.all("f")) > 0 && kind != "str":
		return "#FORMULA", nil // never calculated, and not to be taken for an empty cell
	case v == "":
		return "", nil
	case kind == "s":
		s, err := w.shared.Get(v)
		if s == nil {
			return "", cmp.Or(err, errNotWorkbook)
		}
		return string(s[1:]), nil
	case kind == "b":
		return strconv.FormatBool(v == "1"), nil
	case kind == "n" || kind == "":
		return w.styles.number(v, c.attr("s")), nil
	}
	return v, nil
}

// richText joins the runs of a string, without its phonetic guides.
func richText(e *element) string {
	var s strings.Builder
	for _, t := range slices.Concat(e.all("t"), e.all("r/t")) {
		s.Write(t.content)
	}
	return strings.ReplaceAll(s.String(), "_x000D_", "") // how a carriage return is stored
}
