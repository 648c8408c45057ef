package prove

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestGatheringStopsAtThePacketsLimit(t *testing.T) {
	entry, read := &wire.Entry{Bytes: make([]byte, 128<<10)}, 0
	p := &prover{size: 1, source: func(_, _ int64, _ receipt.Kind, fn func(*wire.Entry)) error {
		read++
		fn(entry)
		return nil
	}}
	err := p.add(make([]int64, 100_000), func(*receipt.Receipt) bool { return true })
	if wire.Code(err) != "too_large" || read > packet.MaxSize/len(entry.Bytes)+1 {
		t.Errorf("%d receipts were read: %v", read, err)
	}
}
