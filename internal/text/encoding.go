// Package text reads text as people save and type it, and shows it safely.
package text

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// sniffLength is how many bytes tell the encodings apart.
const sniffLength = 4

// NewReader returns r's text as UTF-8 with no byte order mark. r holds UTF-8 or
// UTF-16; without a mark, UTF-16 is known by the zero byte in its first character.
//
// Nothing is ever replaced by U+FFFD, which would give two inputs one digest:
// broken UTF-16 is an error, and invalid UTF-8 is passed on as it is.
func NewReader(r io.Reader) io.Reader {
	return lazy(sync.OnceValue(func() io.Reader { return decoder(r) }))
}

// lazy is a reader that is not made until the first Read.
type lazy func() io.Reader

func (l lazy) Read(p []byte) (int, error) { return l().Read(p) }

func decoder(raw io.Reader) io.Reader {
	// Not io.ReadFull, whose error for a short input is also gzip's for a cut one.
	head, err := io.ReadAll(io.LimitReader(raw, sniffLength))
	if err != nil {
		raw = failure{err}
	} else if len(head) < sniffLength {
		raw = failure{io.EOF}
	}
	order, mark, err := sniff(head)
	if err != nil {
		return failure{err}
	}
	rest := io.MultiReader(bytes.NewReader(head[mark:]), raw)
	if order == nil {
		return rest
	}
	return &utf16Reader{in: bufio.NewReaderSize(rest, 32<<10), order: order, offset: int64(mark)}
}

// Gunzip returns r's content, decompressed if it starts as gzip does.
func Gunzip(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	magic, err := in.Peek(2)
	if err != nil {
		return io.MultiReader(bytes.NewReader(magic), failure{err})
	} else if string(magic) != "\x1f\x8b" {
		return in
	}
	plain, err := gzip.NewReader(in)
	if err != nil {
		return failure{err}
	}
	return plain
}

// failure is a reader that has only an error to give.
type failure struct{ err error }

func (f failure) Read([]byte) (int, error) { return 0, f.err }

// sniff returns the byte order of UTF-16, or nil for UTF-8, and the length of the mark.
func sniff(head []byte) (order binary.ByteOrder, mark int, err error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	switch {
	case isUTF32(head):
		return nil, 0, errors.New("the text is in UTF-32; save it as UTF-8")
	case starts("\xef\xbb\xbf"):
		return nil, 3, nil
	case starts("\xff\xfe"):
		return binary.LittleEndian, 2, nil
	case starts("\xfe\xff"):
		return binary.BigEndian, 2, nil
	case len(head) >= 2 && head[0] != 0 && head[1] == 0:
		return binary.LittleEndian, 0, nil
	case len(head) >= 2 && head[0] == 0 && head[1] != 0:
		return binary.BigEndian, 0, nil
	}
	return nil, 0, nil
}

func isUTF32(head []byte) bool {
	if len(head) < sniffLength {
		return false
	}
	opens := func(c uint32) bool { return c == 0xfeff || 0 < c && c <= 0xff }
	return opens(binary.LittleEndian.Uint32(head)) || opens(binary.BigEndian.Uint32(head))
}

// utf16Reader is written by hand because the decoder of golang.org/x/text replaces
// broken input with U+FFFD and reports nothing, so two inputs would share a digest.
type utf16Reader struct {
	in     *bufio.Reader
	order  binary.ByteOrder
	offset int64 // of the next byte of input
	out    bytes.Buffer
	err    error
}

func (r *utf16Reader) Read(p []byte) (int, error) {
	// Once there is something to return, do not wait for more input.
	for r.err == nil && r.out.Len() < len(p) && (r.out.Len() == 0 || r.in.Buffered() >= 4) {
		var c rune
		if c, r.err = r.character(); r.err == nil {
			r.out.WriteRune(c)
		}
	}
	if r.out.Len() == 0 {
		return 0, r.err
	}
	return r.out.Read(p)
}

func (r *utf16Reader) character() (rune, error) {
	start := r.offset
	first, err := r.unit()
	if err != nil || !utf16.IsSurrogate(first) {
		return first, err
	}
	second, err := r.unit()
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	c := utf16.DecodeRune(first, second)
	if c == utf8.RuneError {
		return 0, fmt.Errorf("broken UTF-16: half of a surrogate pair at byte %d", start)
	}
	return c, nil
}

func (r *utf16Reader) unit() (rune, error) {
	b, err := r.in.Peek(2)
	if len(b) == 1 && errors.Is(err, io.EOF) {
		return 0, fmt.Errorf("broken UTF-16: cut short in the middle of a character at byte %d", r.offset)
	}
	if err != nil {
		return 0, err
	}
	unit := rune(r.order.Uint16(b))
	r.offset += 2
	_, err = r.in.Discard(2)
	return unit, err
}

// Decode is NewReader for text in memory. For UTF-8 the result is a slice of data.
func Decode(data []byte) ([]byte, error) {
	order, mark, err := sniff(data[:min(len(data), sniffLength)])
	if err != nil {
		return nil, err
	}
	if order == nil {
		return data[mark:], nil
	}
	decoded, err := io.ReadAll(NewReader(bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	return decoded, nil
}

// ReadFile returns the decoded text of a file or a pipe. The limit counts decoded
// bytes, so it is the same in every encoding, and reading stops there.
// Every error names the path.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(NewReader(f), min(limit, math.MaxInt64-1)+1))
	if _, named := errors.AsType[*os.PathError](err); named {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Safe(path), err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s", Safe(path), size(limit))
	}
	return data, nil
}

func size(n int64) string {
	switch {
	case n > 0 && n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n > 0 && n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}

// ReadAll reads r to its end, as it is. If that is past a limit, the error says so of what.
func ReadAll(r io.Reader, limit int64, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is past the limit of %s", what, size(limit))
	}
	return data, err
}
