package console

import (
	"fmt"
	"slices"
	"testing"

	"github.com/counterfoil/counterfoil/internal/system/spill"
)

func TestPostingsAreFoundInTheFile(t *testing.T) {
	file := &scratch{records: spill.New()}
	defer file.records.Close()
	index := newTerms(file)
	const size = 300_000
	for seq := range int64(size) {
		for _, term := range []string{"order", fmt.Sprint("id", seq), fmt.Sprint("three", seq%3), fmt.Sprint("many", seq%1000)} {
			index.post(term, seq)
		}
	}
	for _, c := range []struct {
		terms  []string
		before int64
		want   []int64
	}{
		{[]string{"order"}, size, []int64{size - 1, size - 2, size - 3}},
		{[]string{"order"}, 129, []int64{128, 127, 126}},
		{[]string{"order", "id0"}, size, []int64{0}},
		{[]string{"three1", "many7", "order"}, 9007, []int64{6007, 3007, 7}},
		{[]string{"id5", "three1"}, size, nil},
	} {
		if got, err := index.find(c.terms, c.before, 3); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, %v; want %v", c.terms, got, err, c.want)
		}
	}
	for _, b := range index.buckets {
		if cap(b.last) > 2*blockSize {
			t.Fatalf("a bucket holds %d bytes in memory", cap(b.last))
		}
	}
}
