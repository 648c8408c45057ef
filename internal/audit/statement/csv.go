package statement

import (
	"encoding/csv"
	"io"
	"slices"

	"github.com/counterfoil/counterfoil/internal/audit/cell"
)

// A csvFile is CSV for a spreadsheet. Flush reports any error in writing it.
type csvFile struct {
	csv  *csv.Writer
	Rows int64 // below the header
}

func newCSVFile(w io.Writer, header []string) csvFile {
	out := csv.NewWriter(w)
	// The byte order mark makes Excel read the file as UTF-8.
	_ = out.Write(append([]string{"\ufeff" + header[0]}, header[1:]...))
	return csvFile{csv: out}
}

// write makes one row of some runs of cells.
func (f *csvFile) write(runs ...[]string) {
	_ = f.csv.Write(slices.Concat(runs...))
	f.Rows++
}

// Flush ends the file.
func (f *csvFile) Flush() error {
	f.csv.Flush()
	return f.csv.Error()
}

func texts(values ...string) []string {
	for i, value := range values {
		values[i] = cell.Text(value)
	}
	return values
}
