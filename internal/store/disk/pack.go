package disk

import (
	"context"
	"encoding/binary"

	"github.com/klauspost/compress/zstd"
)

// Badger's cost is per key, so a batch's receipts are stored in packs, each
// under its first seq. No pack crosses a multiple of packSpan, which bounds the
// search for the one that holds a given seq.
const (
	packSpan  = 16
	packBytes = 64 << 10
)

// A pack starts with a byte that says how the rest is kept. A sync costs by the byte,
// and receipts are much alike. Unlike Badger's compression, this is under our checksum.
const (
	plainPack = iota
	zstdPack
)

// Neither can fail with these options.
var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(packBytes))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxRecord))
)

// nextPack encodes the first n of lines, which start at seq, each after its length.
func nextPack(seq int64, lines [][]byte) (record []byte, n int) {
	size := 0
	for n < len(lines) && (n == 0 || (seq+int64(n))%packSpan != 0 && size+len(lines[n]) <= packBytes) {
		size += len(lines[n])
		n++
	}
	record = append(make([]byte, 0, 1+size+n*binary.MaxVarintLen32+sumSize), plainPack)
	for _, line := range lines[:n] {
		record = append(binary.AppendUvarint(record, uint64(len(line))), line...)
	}
	if n > 1 {
		record = packer.EncodeAll(record[1:], append(make([]byte, 0, size/2), zstdPack))
	}
	return be.AppendUint32(record, checksum(packKey(seq), record)), n
}

// Receipts implements store.Store. No lock is held while fn runs.
func (s *Store) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	for from < to {
		if err := ctx.Err(); err != nil {
			return err
		}
		var lines [][]byte
		if err := s.read(func() (err error) { lines, err = s.linesFrom(from); return err }); err != nil {
			return err
		}
		for _, line := range lines[:min(int64(len(lines)), to-from)] {
			if err := fn(line); err != nil {
				return err
			}
			from++
		}
	}
	return nil
}

// linesFrom returns receipt seq and those after it in the same pack.
func (s *Store) linesFrom(seq int64) ([][]byte, error) {
	for first := seq; first >= max(0, seq-seq%packSpan); first-- {
		pack, _, err := s.db.get(packKey(first), s.at.commit)
		if err != nil {
			return nil, err
		}
		if pack == nil {
			continue
		}
		lines, err := unpack(pack)
		if err != nil {
			return nil, damaged("the pack of receipt %d cannot be read: %v", first, err)
		}
		if seq-first < int64(len(lines)) {
			return lines[seq-first:], nil
		}
	}
	return nil, damaged("receipt %d is missing", seq)
}

func unpack(pack []byte) (lines [][]byte, err error) {
	rest := pack[1:]
	if pack[0] == zstdPack {
		rest, err = unpacker.DecodeAll(rest, nil)
	}
	for err == nil && len(rest) > 0 {
		size, n := binary.Uvarint(rest)
		lines, rest = append(lines, rest[n:][:size:size]), rest[n:][size:]
	}
	return lines, err
}
