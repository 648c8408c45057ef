package statement

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// A table keeps the statements' rows in a temporary file, by number and by key.
type table struct {
	records *spill.Map
	size    int
}

func rowName(n int) string { return "row " + strconv.Itoa(n) }

// The rows of one key are a linked list, so that many of them cost no more each.
// The link after row n names the one before it; the link after -1 names the last.
func linkName(key string, n int) string { return strconv.Itoa(n) + " " + key }

// joined needs no escapes, since no cell holds a zero byte.
func (r *record) joined() string { return strings.TrimRight(strings.Join(r[:], "\x00"), "\x00") }

// add appends a row. No key is given twice.
func (t *table) add(line int, r *record, keys []string) error {
	t.records.Put(rowName(t.size), []byte(strconv.Itoa(line)+"\x00"+r.joined()))
	for _, key := range keys {
		last, err := t.records.Get(linkName(key, -1))
		if err != nil {
			return err
		}
		if last != nil {
			t.records.Put(linkName(key, t.size), last)
		}
		t.records.Put(linkName(key, -1), []byte(strconv.Itoa(t.size)))
	}
	t.size++
	return nil
}

// row reads back row n, which is one of d's.
func (t *table) row(d *download, n int) (*row, error) {
	kept, err := t.records.Get(rowName(n))
	if err != nil {
		return nil, err
	}
	cells := strings.Split(string(kept), "\x00")
	r := &row{from: d, number: n, cells: new(record)}
	r.line, _ = strconv.Atoi(cells[0])
	copy(r.cells[:], cells[1:])
	if err := r.read(); err != nil {
		return nil, fmt.Errorf("line %d: %w", r.line, err)
	}
	return r, nil
}

// find returns the numbers of the rows with a key.
func (t *table) find(key string) (rows []int, err error) {
	for n := -1; ; rows = append(rows, n) {
		link, err := t.records.Get(linkName(key, n))
		if link == nil {
			return rows, err
		}
		n, _ = strconv.Atoi(string(link))
	}
}

// firstWith notes that a download has a row, and returns the first download that had it.
func (t *table) firstWith(r *record, download int) (int, error) {
	name := "same " + r.joined()
	first, err := t.records.Get(name)
	if first == nil {
		t.records.Put(name, []byte(strconv.Itoa(download)))
		return download, err
	}
	return strconv.Atoi(string(first))
}
