package memory

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
)

// A saved memory is one line that gives its version, and then frames:
//
//	frame  the length of its items and a running CRC-32C, 4 bytes each; then the items
//	item   a byte that says where it belongs; then a key and a value, each after its length
//
// An empty frame ends the file. Each CRC covers all the items so far, so a frame that
// is damaged, dropped or moved is refused before any of it is used. A CRC finds
// accidents, not forgery: the file is the auditor's own, as their copy of the key is.
const (
	magic = "counterfoil verifier state "
	// format goes up with any change to the file, to Past or to the audit's notes.
	format = 2

	frameHeader = 8
	frameSize   = 256 << 10
	maxFrame    = 64 << 20
	inRecords   = byte(listCount) // an item that is in no list
	pastKey     = "p/"
)

var (
	firstLine  = fmt.Sprintf("%s%d.%d\n", magic, format, rules.Layout)
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errDamaged = errors.New("the state is damaged or cut short")
	// ErrVersion is for a state that another version saved.
	ErrVersion = errors.New("the state was saved by another version of Counterfoil")
)

// Save writes the memory, which must be that of an export that passed.
func (m *Memory) Save(w io.Writer) error {
	if m.unfinished || m.past.Checkpoint == "" {
		return errUnfinished
	}
	m.Note(pastKey, &m.past)
	m.state.Flush()
	if _, err := io.WriteString(w, firstLine); err != nil {
		return err
	}
	out := &framer{w: w, frame: make([]byte, frameHeader, 2*frameSize)}
	err := m.records.Each(func(key, value []byte) error { return out.add(inRecords, key, value) })
	for i := 0; i < len(m.lists) && err == nil; i++ {
		err = m.lists[i].Each(func(item string) error { return out.add(byte(i), nil, []byte(item)) })
	}
	if err == nil && len(out.frame) > frameHeader {
		err = out.flush()
	}
	if err != nil {
		return err
	}
	return out.flush()
}

type framer struct {
	w     io.Writer
	frame []byte
	crc   uint32
}

func (f *framer) add(place byte, key, value []byte) error {
	f.frame = append(binary.AppendUvarint(append(f.frame, place), uint64(len(key))), key...)
	f.frame = append(binary.AppendUvarint(f.frame, uint64(len(value))), value...)
	if len(f.frame) < frameSize {
		return nil
	}
	return f.flush()
}

func (f *framer) flush() error {
	items := f.frame[frameHeader:]
	f.crc = crc32.Update(f.crc, castagnoli, items)
	binary.LittleEndian.PutUint32(f.frame, uint32(len(items)))
	binary.LittleEndian.PutUint32(f.frame[4:], f.crc)
	_, err := f.w.Write(f.frame)
	f.frame = f.frame[:frameHeader]
	return err
}

// Load replaces the memory with one that Save wrote. After an error it is of no use.
func (m *Memory) Load(r io.Reader) error {
	m.Close()
	m.Rules()
	m.unfinished = true
	in := bufio.NewReader(r)
	switch line, err := in.Peek(len(firstLine)); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case !strings.HasPrefix(string(line), magic):
		return errors.New("this is not a verifier's saved state, or it is damaged")
	case string(line) != firstLine:
		return ErrVersion
	}
	_, _ = in.Discard(len(firstLine)) // Peek has read them
	if err := readFrames(in, m.loadItems); err != nil {
		return err
	}
	if m.state.LoadHead() != nil {
		return errDamaged
	}
	if _, err := m.Recall(pastKey, &m.past); err != nil || !m.isWhole() {
		return errDamaged
	}
	m.unfinished = false
	return nil
}

func readFrames(in *bufio.Reader, use func(items []byte) bool) error {
	var header [frameHeader]byte
	var items []byte
	for crc := uint32(0); ; {
		_, err := io.ReadFull(in, header[:])
		size := int(binary.LittleEndian.Uint32(header[:]))
		if size < 0 || size > maxFrame {
			return errDamaged
		}
		if items = slices.Grow(items[:0], size)[:size]; err == nil {
			_, err = io.ReadFull(in, items)
		}
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if crc = crc32.Update(crc, castagnoli, items); err != nil || crc != binary.LittleEndian.Uint32(header[4:]) || !use(items) {
			return errDamaged
		}
		if size > 0 {
			continue
		}
		if _, err := in.ReadByte(); !errors.Is(err, io.EOF) {
			return errDamaged
		}
		return nil
	}
}

// loadItems reports whether the items of a frame were well formed.
func (m *Memory) loadItems(items []byte) bool {
	for len(items) > 0 {
		key, rest, hasKey := cutPart(items[1:])
		value, rest, hasValue := cutPart(rest)
		switch place := items[0]; {
		case !hasKey || !hasValue || place > inRecords:
			return false
		case place == inRecords:
			m.records.Put(string(key), value)
		default:
			m.lists[place].Add(string(value))
		}
		items = rest
	}
	return true
}

func cutPart(data []byte) (part, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:size], data[n:][size:], true
}

// isWhole reports whether the loaded parts agree with each other and with the
// checkpoint that the log signed.
func (m *Memory) isWhole() bool {
	head, eras, signed := &m.state.Head, m.past.Eras, []byte(m.past.Checkpoint)
	if len(eras) == 0 || eras[0] != (Era{1, head.FirstKey, head.FirstName}) {
		return false
	}
	c, err := wire.ParseCheckpoint(signed)
	return err == nil && c == m.state.Checkpoint() && c.Verify(signed, rules.PublicKey(head.Key)) == nil
}
