package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// We read an object as a server that uses encoding/json does.
func FuzzObject(f *testing.F) {
	for _, seed := range []string{`{"a":1,"A":[{}]}`, `{"a":1,"\u0061":2}`, `null`, `{"a":1}{}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ours, err := jsonval.ParseObject(data)
		if err != nil || len(data) == 0 {
			return
		}
		var theirs map[string]json.RawMessage
		if json.Unmarshal(data, &theirs) != nil || len(theirs) != len(ours) || slices.ContainsFunc(ours, func(m jsonval.Member) bool { return !bytes.Equal(theirs[m.Name], m.Value) }) {
			t.Fatalf("we read %q, and they %q", ours, theirs)
		}
	})
}

// Where the reads fall does not change the messages.
func FuzzLines(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{}}` + "\r\n\n[1]\nnoise\n" + `{"jsonrpc":"2.0","id":"a","result":{}}`))
	messages := func(in io.Reader) (all []any) {
		for s := newStream(in, io.Discard); ; {
			found, err := s.read()
			if err != nil && !errors.Is(err, errNoMessage) {
				return all
			}
			for _, m := range found {
				all = append(all, string(m.encode()))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if whole, dripped := messages(bytes.NewReader(data)), messages(iotest.OneByteReader(bytes.NewReader(data))); !reflect.DeepEqual(whole, dripped) {
			t.Fatalf("%v whole, and %v byte by byte", whole, dripped)
		}
	})
}
