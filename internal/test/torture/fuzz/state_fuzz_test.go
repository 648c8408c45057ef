package fuzz

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// No changed state loads. If its checksums are mended, so that the parser behind them is
// reached, a state that loads can be saved again, and still cannot pass for another log's.
func FuzzSavedState(f *testing.F) {
	noon := time.Date(2026, 5, 23, 12, 0, 0, 0, time.UTC)
	claim := forge.Authorization(receipt.Intent{Agent: "a", Type: "t", Scope: "s"}, noon)
	var state verify.State
	defer state.Close()
	var good bytes.Buffer
	export := forge.New(signer, forge.Genesis("shop", signer, noon), claim, forge.Outcome(claim, receipt.Succeeded)).Export()
	_, _ = verify.Read(f.Context(), bytes.NewReader(export), verify.Options{State: &state})
	if err := state.Save(&good); err != nil {
		f.Fatal(err)
	}
	// The order of the records varies, so the fuzzer gives a change and not a whole file.
	f.Add(uint16(0), uint8(0), []byte{})
	f.Add(uint16(60), uint8(1), []byte{0xff})
	f.Add(uint16(700), uint8(200), []byte{})
	other := forge.New(signer, forge.Genesis("bank", signer, noon)).Export()
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, put []byte) {
		start := int(at) % good.Len()
		file := slices.Replace(slices.Clone(good.Bytes()), start, min(start+int(cut), good.Len()), put...)
		var state verify.State
		defer state.Close()
		if err := state.Load(bytes.NewReader(file)); (err == nil) != bytes.Equal(file, good.Bytes()) {
			t.Fatalf("loading gave %v", err)
		}
		if state.Load(bytes.NewReader(mendChecksums(file))) != nil {
			return
		}
		if err := state.Save(io.Discard); err != nil {
			t.Fatal(err)
		}
		if report, _ := verify.Read(t.Context(), bytes.NewReader(other), verify.Options{State: &state}); report.Verdict == verify.Consistent {
			t.Fatal("another log extends it")
		}
	})
}

// mendChecksums makes all between the two frames' headers one good frame.
func mendChecksums(file []byte) []byte {
	line, rest, _ := bytes.Cut(file, []byte("\n"))
	if len(rest) < 16 {
		return file
	}
	items := rest[8 : len(rest)-8]
	crc := binary.LittleEndian.AppendUint32(nil, crc32.Checksum(items, crc32.MakeTable(crc32.Castagnoli)))
	return slices.Concat(line, []byte("\n"), binary.LittleEndian.AppendUint32(nil, uint32(len(items))), crc, items, make([]byte, 4), crc)
}
