package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

// ReadCheckpoint reads a checkpoint as an auditor keeps one: a signed note, the last line
// of an export, or a whole export, which may be compressed. It checks no signature.
func ReadCheckpoint(r io.Reader) (c Checkpoint, signed []byte, err error) {
	in := bufio.NewReaderSize(text.NewReader(text.Gunzip(r)), maxValue)
	head, err := in.Peek(maxValue)
	if err != nil && !errors.Is(err, io.EOF) {
		return c, nil, err
	}
	c, signed, err = parseKept(head)
	if err == nil || !bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) {
		return c, signed, err
	}
	if signed, err = lastCheckpoint(NewScanner(in)); err != nil {
		return c, nil, err
	}
	return parseKept(signed)
}

func lastCheckpoint(s *Scanner) ([]byte, error) {
	var last, next []byte
	for {
		var err error
		if next, _, err = s.Next(next[:0]); errors.Is(err, ErrEnd) {
			break
		} else if err != nil {
			return nil, err
		}
		last, next = next, last
	}
	if _, signed, _ := Parse(last); signed != nil {
		return signed, nil
	}
	return nil, errNotANote
}

// parseKept first undoes what editors and mail programs do to a signed note: they change
// its line ends, its spacing and the dash before each signature. This is safe because
// the signature is checked on the result.
func parseKept(note []byte) (c Checkpoint, signed []byte, err error) {
	var lines []string
	for line := range bytes.FieldsFuncSeq(note, func(c rune) bool { return c == '\n' || c == '\r' }) {
		switch words := strings.Fields(string(line)); {
		case len(words) == 0:
		case len(lines) < 3:
			lines = append(lines, strings.Join(words, " "))
		case len(words) == 3:
			lines = append(lines, "— "+words[1]+" "+words[2])
		default:
			return c, nil, errNotANote
		}
	}
	if len(lines) < 4 {
		return c, nil, errNotANote
	}
	signed = []byte(strings.Join(slices.Insert(lines, 3, ""), "\n") + "\n")
	c, err = ParseCheckpoint(signed)
	return c, signed, err
}

var errNotANote = errors.New("expected one signed note (a name, a size, a root and signatures, each on a line), or an export or its last line")
