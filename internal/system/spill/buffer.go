package spill

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// memoryLimit is how much a Buffer holds before it turns to a file.
const memoryLimit = 2 << 20

// A Buffer is an append-only run of bytes, whose older part is in a temporary
// file. If that file cannot be made or written, the rest stays in memory. Its
// zero value is empty.
type Buffer struct {
	file     *os.File
	unlinked bool
	stuck    bool
	written  int64  // bytes in the file
	tail     []byte // what follows them

	window   []byte // the part of the file that was read last
	windowAt int64
}

// Size returns how many bytes have been written.
func (b *Buffer) Size() int64 { return b.written + int64(len(b.tail)) }

// Stuck reports whether the temporary file has failed, so that memory now grows.
func (b *Buffer) Stuck() bool { return b.stuck }

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.tail = append(b.tail, p...)
	b.trim(memoryLimit)
	return len(p), nil
}

// Reader returns all that has been written. It is good until the next Write.
func (b *Buffer) Reader() io.Reader {
	return io.MultiReader(io.NewSectionReader(b.file, 0, b.written), bytes.NewReader(b.tail))
}

// trim moves a long tail to the file. It is called only between records, so none
// lies partly in each.
func (b *Buffer) trim(limit int) {
	if b.stuck || len(b.tail) < limit {
		return
	}
	var err error
	if b.file == nil {
		if b.file, err = os.CreateTemp("", "counterfoil-*"); err == nil {
			b.unlinked = os.Remove(b.file.Name()) == nil // Windows refuses while it is open
		}
	}
	if err == nil {
		_, err = b.file.WriteAt(b.tail, b.written)
	}
	if b.stuck = err != nil; !b.stuck {
		b.written, b.tail = b.Size(), b.tail[:0]
	}
}

// readAhead is the least that is read from the file at once. It costs little more than
// a few bytes would, and often holds the records that are wanted next.
const readAhead = 8 << 10

// read returns n bytes of the record at offset. They are good until the next call.
func (b *Buffer) read(offset int64, n int) ([]byte, error) {
	if offset >= b.written {
		return b.tail[offset-b.written:][:n], nil
	}
	if offset < b.windowAt || offset+int64(n) > b.windowAt+int64(len(b.window)) {
		size := max(n, int(min(readAhead, b.written-offset)))
		b.window, b.windowAt = slices.Grow(b.window[:0], size)[:size], offset
		if _, err := b.file.ReadAt(b.window, offset); err != nil {
			b.window = nil
			return nil, err
		}
	}
	return b.window[offset-b.windowAt:][:n], nil
}

// each calls fn with every record in the buffer, to which nothing may be appended meanwhile.
// A record starts with the lengths of its parts, four bytes each.
func (b *Buffer) each(parts int, fn func(offset int64, record []byte) error) error {
	in := bufio.NewReaderSize(b.Reader(), int(min(b.Size(), 256<<10)))
	var record []byte
	for offset := int64(0); offset < b.Size(); offset += int64(len(record)) {
		header, err := in.Peek(4 * parts)
		if err != nil {
			return unusable(err)
		}
		size := len(header)
		for i := range parts {
			size += int(binary.LittleEndian.Uint32(header[4*i:]))
		}
		record = slices.Grow(record[:0], size)[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return unusable(err)
		}
		if err := fn(offset, record); err != nil {
			return err
		}
	}
	return nil
}

func unusable(err error) error { return fmt.Errorf("the temporary file cannot be used: %w", err) }

// Close removes the temporary file.
func (b *Buffer) Close() {
	if b.file == nil {
		return
	}
	_ = b.file.Close()
	if !b.unlinked {
		_ = os.Remove(b.file.Name())
	}
}
