package peer

import (
	"bufio"
	"bytes"
	"slices"
	"testing"
)

// A message is read back as it was sent, and never from a part of it.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{"\x00", "\x02\x01a\x00", "\x01\x05ab", "\x01\xff\xff\xff\xff\x7f", "\xff\xff\xff\xff\x0f"} {
		f.Add([]byte(seed))
	}
	receive := func(data []byte) (Message, error) {
		return (&conn{in: bufio.NewReader(bytes.NewReader(data))}).receive()
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := receive(data)
		if err != nil {
			return
		}
		var sent bytes.Buffer
		if err := (&conn{out: bufio.NewWriter(&sent)}).send(m); err != nil {
			t.Fatal(err)
		}
		if again, err := receive(sent.Bytes()); err != nil || !slices.EqualFunc(m, again, bytes.Equal) {
			t.Fatalf("%q came back as %q, %v", m, again, err)
		}
		if _, err := receive(sent.Bytes()[:sent.Len()-1]); err == nil {
			t.Fatal("a message that was cut short passed")
		}
	})
}
