package statement

import (
	"errors"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement/sheet"
	"github.com/counterfoil/counterfoil/internal/system/spill"
)

const maxRows = 2_000_000

// DefaultLag is how many days after a payment a provider may date it, unless told otherwise.
const DefaultLag = 14

// Options say how to read statements, and what they are meant to cover.
type Options struct {
	Columns   []string // ROLE=HEADER
	Decimal   string   // "point", "comma" or ""
	Direction string   // of the log's payments: "out", "in" or ""
	Paid      []string // further statuses that mean paid
	Lag       int      // in days, or 0 for DefaultLag
	Providers []string
	Period    Period
	// Zone is that of a date that gives none, or nil for UTC.
	Zone *time.Location
	// Listed, if above zero, is how many findings or lines of a kind are kept. All are counted.
	Listed int
	// Results, if set, gets a line for each row and each payment.
	Results *Results
	// Ties, if set, lets a later period's run see a second row for a payment of this one, or miss its first.
	Ties Ties
}

// A TieOut compares statements with the payments of a log. The rows and the payments
// wait in temporary files.
type TieOut struct {
	opts      Options
	named     []naming
	mark      byte
	direction way
	several   bool // files
	downloads []*download
	table     table

	claims    spill.List
	claimed   []int32             // for each row, how many payments it was tied to
	counted   []bool              // and whether it is in the totals
	refunded  map[string]*big.Int // by the action_ref of what was refunded
	originals map[string]original // likewise
	providers map[string]bool     // that the log's payments name, in lower case
	hasRows   map[string]bool     // by a provider that the statements should cover, likewise
	tally     *Tally
	err       error // the first of Add's
}

// Read reads the statements in some files. Close the result afterwards.
func Read(paths []string, opts Options) (*TieOut, error) {
	if opts.Ties == nil {
		opts.Ties = noTies{}
	}
	t := &TieOut{
		opts: opts, several: len(paths) > 1, table: table{records: spill.New()}, tally: newTally(opts),
		refunded: map[string]*big.Int{}, originals: map[string]original{}, providers: map[string]bool{},
		hasRows: map[string]bool{},
	}
	if err := t.read(paths); err != nil {
		t.Close()
		return nil, err
	}
	t.claimed, t.counted = make([]int32, t.table.size), make([]bool, t.table.size)
	return t, nil
}

// Close removes the temporary files.
func (t *TieOut) Close() {
	t.table.records.Close()
	t.claims.Close()
}

func (t *TieOut) parseOptions() (err error) {
	var known bool
	if t.mark, known = map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}[strings.ToLower(t.opts.Decimal)]; !known {
		return fmt.Errorf("--decimal must be point or comma, not %.32q", t.opts.Decimal)
	}
	if t.direction, known = map[string]way{"": 0, "out": outward, "in": inward}[strings.ToLower(t.opts.Direction)]; !known {
		return fmt.Errorf("--direction must be out or in, not %.32q", t.opts.Direction)
	}
	for _, word := range t.opts.Paid {
		if s := statuses[fold(word)]; s != unfamiliar && s != moved {
			return fmt.Errorf("--paid: %.40q is known to mean something else", word)
		}
	}
	t.named, err = parseNamings(t.opts.Columns, t.several)
	return err
}

func (t *TieOut) read(paths []string) error {
	if err := t.parseOptions(); err != nil {
		return err
	}
	var seen []os.FileInfo
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return err
		case info.Size() > 2*sheet.MaxSize: // in any encoding
			err = sheet.ErrTooLong
		case slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
			err = errors.New("the file is given twice")
		default:
			err = t.readFile(path)
		}
		if seen = append(seen, info); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, n := range t.named {
		if !slices.ContainsFunc(t.downloads, func(d *download) bool { return slices.Contains(d.named, n) }) {
			return fmt.Errorf("--column: no statement of an unknown layout has the column %.64q", n.header)
		}
	}
	return nil
}

func (t *TieOut) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	err = sheet.Reader{
		Accept: func(header []string) bool {
			_, _, ok := t.choose(sheet.CSV, header)
			return ok
		},
		Use:  func(s *sheet.Sheet) error { return t.readSheet(path, s) },
		Note: func(note string) { t.tally.hint(path + ": " + note) },
	}.Read(file)
	if missing, ok := errors.AsType[*sheet.NoHeaderError](err); ok && t.several {
		return missingColumns(missing.Widest, nil)
	} else if ok {
		return missingColumns(missing.Widest, t.named)
	}
	return err
}

// load reads rows back from the table.
func (t *TieOut) load(numbers ...int) (rows []*row, err error) {
	for _, n := range numbers {
		d := t.downloads[slices.IndexFunc(t.downloads, func(d *download) bool { return n < d.end })]
		r, err := t.table.row(d, n)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.name, err)
		}
		if r.status == unfamiliar && slices.ContainsFunc(t.opts.Paid, func(word string) bool { return strings.EqualFold(word, r.cells[colStatus]) }) {
			r.status = moved
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// find returns the rows that have any of some keys, in their order.
func (t *TieOut) find(keys ...string) ([]*row, error) {
	var numbers []int
	for _, key := range keys {
		found, err := t.table.find(key)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, found...)
	}
	slices.Sort(numbers)
	return t.load(slices.Compact(numbers)...)
}
