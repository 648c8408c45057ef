package tables

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/cell"
	"github.com/counterfoil/counterfoil/internal/money"
)

// A column has a name, and makes a row's cell.
type column[R any] struct {
	name string
	cell func(R) string
}

func textColumn[R any](name string, value func(R) string) column[R] {
	return column[R]{name, func(r R) string { return cell.Text(value(r)) }}
}

func listColumn[R any](name string, values func(R) []string) column[R] {
	return textColumn(name, func(r R) string { return strings.Join(values(r), ", ") })
}

func timeColumn[R any](name string, value func(R) time.Time) column[R] {
	return column[R]{name, func(r R) string {
		if t := value(r); !t.IsZero() {
			text := t.UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339) // far faster than any other layout
			text[len(time.DateOnly)] = ' '
			return string(text[:len(time.DateTime)])
		}
		return ""
	}}
}

func countColumn[R any](name string, value func(R) int64) column[R] {
	return column[R]{name, func(r R) string { return strconv.FormatInt(value(r), 10) }}
}

// optionalColumn is countColumn for a number in which zero means none.
func optionalColumn[R any](name string, value func(R) int64) column[R] {
	return column[R]{name, func(r R) string {
		if n := value(r); n != 0 {
			return strconv.FormatInt(n, 10)
		}
		return ""
	}}
}

// moneyColumn shows an amount of minor units in major ones, as a spreadsheet's user expects.
func moneyColumn[R any](name string, value func(R) (amount, currency string)) column[R] {
	return column[R]{name, func(r R) string {
		amount, currency := value(r)
		if digits, negative := strings.CutPrefix(amount, "-"); negative {
			return cell.Number("-" + money.Major(digits, currency))
		}
		return cell.Number(money.Major(amount, currency))
	}}
}

// minorColumn shows an amount as the log holds it, for a database's integers.
func minorColumn[R any](name string, value func(R) (amount, currency string)) column[R] {
	return column[R]{name, func(r R) string {
		amount, _ := value(r)
		return cell.Number(amount)
	}}
}

const (
	// batchSize is how many rows go to a table's goroutine at a time.
	batchSize = 128
	// batchesAhead is how many may wait for it.
	batchesAhead = 4
)

// A table makes its cells on a goroutine of its own, because the replay is serial and
// is what the verifier waits for. What a row points to must not change once it has been added.
type table[R any] struct {
	batch   []R
	spare   chan []R // batches that have been written
	batches chan []R
	written chan error
	rows    int64
}

func newTable[R any](w io.Writer, columns []column[*R]) *table[R] {
	t := &table[R]{batches: make(chan []R, batchesAhead), spare: make(chan []R, batchesAhead+1), written: make(chan error, 1)}
	for range batchesAhead {
		t.spare <- nil
	}
	go func(batches <-chan []R) { t.written <- writeRows(w, columns, batches, t.spare) }(t.batches)
	return t
}

func writeRows[R any](w io.Writer, columns []column[*R], batches <-chan []R, spare chan<- []R) error {
	out := csv.NewWriter(bufio.NewWriterSize(w, 128<<10))
	record := make([]string, len(columns))
	for i, c := range columns {
		record[i] = c.name
	}
	record[0] = "\ufeff" + record[0] // the byte order mark makes Excel read UTF-8
	_ = out.Write(record)            // the error sticks
	for batch := range batches {
		for row := range batch {
			for i, c := range columns {
				record[i] = c.cell(&batch[row])
			}
			_ = out.Write(record)
		}
		spare <- batch[:0]
	}
	out.Flush()
	return out.Error()
}

func (t *table[R]) add(row *R) {
	if t.rows, t.batch = t.rows+1, append(t.batch, *row); len(t.batch) == batchSize {
		t.batches <- t.batch
		t.batch = <-t.spare
	}
}

// end writes the last rows, and waits for the goroutine. A second call does nothing.
func (t *table[R]) end() error {
	if t.batches == nil {
		return nil
	}
	t.batches <- t.batch
	close(t.batches)
	t.batches = nil
	return <-t.written
}

// orZero lets a column read the members of what a row may lack.
func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
