package statement

import (
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// A table keeps a statement's rows in a temporary file, by number and by key.
type table struct {
	records *spill.Map
	size    int
}

func rowName(n int) string { return "row " + strconv.Itoa(n) }

// The rows of one key are a linked list, so that many of them cost no more each.
// The link after row n names the one before it; the link after -1 names the last.
func linkName(key string, n int) string { return strconv.Itoa(n) + " " + key }

// add appends a row. No cell holds a zero byte, and no key is given twice.
func (t *table) add(line int, cells, keys []string) error {
	t.records.Put(rowName(t.size), []byte(strconv.Itoa(line)+"\x00"+strings.Join(cells, "\x00")))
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

func (t *table) get(n int) (line int, cells []string, err error) {
	record, err := t.records.Get(rowName(n))
	cells = strings.Split(string(record), "\x00")
	line, _ = strconv.Atoi(cells[0])
	return line, cells[1:], err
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
