package spill

import "os"

// memoryLimit is how much a buffer holds before it turns to a file.
const memoryLimit = 2 << 20

// A buffer is an append-only run of records, whose older part is in a temporary
// file. If that file cannot be made or written, the rest stays in memory.
type buffer struct {
	file     *os.File
	unlinked bool
	stuck    bool
	written  int64  // bytes in the file
	tail     []byte // what follows them
}

func (b *buffer) size() int64 { return b.written + int64(len(b.tail)) }

// trim moves a long tail to the file. It is called only between records, so none
// lies partly in each.
func (b *buffer) trim() {
	if b.stuck || len(b.tail) < memoryLimit {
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
		b.written, b.tail = b.size(), b.tail[:0]
	}
}

// read returns n bytes of the record at offset. They are good until the next append.
func (b *buffer) read(offset int64, n int) ([]byte, error) {
	if offset >= b.written {
		return b.tail[offset-b.written:][:n], nil
	}
	data := make([]byte, n)
	_, err := b.file.ReadAt(data, offset)
	return data, err
}

func (b *buffer) close() {
	if b.file == nil {
		return
	}
	_ = b.file.Close()
	if !b.unlinked {
		_ = os.Remove(b.file.Name())
	}
}
