package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// Rules name the same tools, in the same modes, however they are spelled.
func FuzzRules(f *testing.F) {
	stripe, err := os.ReadFile("stripe.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stripe)
	f.Add([]byte(`{"tools":{"a":{"mode":" Pass "}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rules, err := parseRules(data)
		canonical, canonErr := canon.Transform(data)
		if err != nil || canonErr != nil {
			return
		}
		again, err := parseRules(canonical)
		if err != nil || !maps.EqualFunc(rules.Tools, again.Tools, func(a, b rule) bool { return a.Mode == b.Mode }) {
			t.Fatalf("%s reads as %+v, and in order as %+v, %v", data, rules, again, err)
		}
	})
}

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
			m, err := s.Read(context.Background())
			if err != nil && !errors.Is(err, errNoMessage) {
				return all
			}
			all = append(all, m)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if whole, dripped := messages(bytes.NewReader(data)), messages(iotest.OneByteReader(bytes.NewReader(data))); !reflect.DeepEqual(whole, dripped) {
			t.Fatalf("%v whole, and %v byte by byte", whole, dripped)
		}
	})
}
