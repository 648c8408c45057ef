package fuzz

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/fixtures"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

var must = logtest.Must

func seed(f *testing.F, seeds ...string) {
	for _, s := range seeds {
		f.Add([]byte(s))
	}
}

// kit returns the conformance files whose names contain part.
func kit(f *testing.F, part string) (files []string) {
	must(f, fs.WalkDir(fixtures.Kit(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || !strings.Contains(name, part) {
			return err
		}
		data, err := fs.ReadFile(fixtures.Kit(), name)
		files = append(files, string(data))
		return err
	}))
	if len(files) == 0 {
		f.Fatalf("the kit has no %s", part)
	}
	return files
}

func everyKind(f *testing.F) string { return kit(f, "chain/every-kind.jsonl")[0] }

// The canonical form means what the text meant, and is its own canonical form.
func FuzzCanon(f *testing.F) {
	seed(f, `{"\uff01":1,"\ud83d\ude00":2,"n":"\u00e9<&>\u2028"}`, `[1e-06,1e-7,1.0,-0.0,4.50]`, `{"a":1,"\u0061":2}`, `9007199254740993`, `"\ud800"`, ` [ {}, null ] `)
	f.Fuzz(func(t *testing.T, data []byte) {
		canonical, err := canon.Transform(data)
		if err != nil {
			return
		}
		var before, after any
		if json.Unmarshal(data, &before) != nil || json.Unmarshal(canonical, &after) != nil || !reflect.DeepEqual(before, after) {
			t.Fatalf("%q became %q", data, canonical)
		}
		// 1e16 is spelled out, and an integer of that size is then refused.
		if again, err := canon.Transform(canonical); err == nil && !bytes.Equal(again, canonical) {
			t.Fatalf("%q became %q", canonical, again)
		}
	})
}

// The fast reader takes only canonical bytes, and reads them as the slow one does.
func FuzzReceipt(f *testing.F) {
	for line := range strings.Lines(everyKind(f)) {
		if e, _, _ := wire.Parse([]byte(line)); e != nil {
			f.Add(e.Bytes)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var fast, slow receipt.Receipt
		err := slow.UnmarshalJSON(data)
		if err == nil {
			_ = slow.Check()
		}
		if !canon.Exact(data, &fast) {
			return
		}
		if canonical, _ := canon.Transform(data); err != nil || !bytes.Equal(canonical, data) || !bytes.Equal(canon.Append(nil, &fast), data) || !reflect.DeepEqual(fast, slow) {
			t.Fatalf("%q: %v", data, err)
		}
	})
}

// Spacing changes nothing about a line.
func FuzzLine(f *testing.F) {
	seed(f, strings.Split(everyKind(f), "\n")...)
	f.Fuzz(func(t *testing.T, data []byte) {
		e, note, err := wire.Parse(data)
		if err != nil {
			return
		}
		var spaced bytes.Buffer
		must(t, json.Indent(&spaced, data, "", " "))
		again, noteAgain, err := wire.Parse(spaced.Bytes())
		if err != nil || !bytes.Equal(note, noteAgain) || e != nil && (e.ID != again.ID || !bytes.Equal(e.Sig, again.Sig) || (e.Fault == nil) != (again.Fault == nil)) {
			t.Fatalf("%q reads differently with spaces: %v", data, err)
		}
	})
}

// No checkpoint but the signed one passes.
func FuzzCheckpoint(f *testing.F) {
	l := logtest.New(f, func(o *chain.Options) { o.Name, o.Signer = "shop", forge.Key("note") })
	signed, err := l.Checkpoint(f.Context())
	must(f, err)
	key, err := l.Key(f.Context())
	must(f, err)
	want, err := wire.ParseCheckpoint(signed)
	must(f, err)
	must(f, want.Verify(signed, key.Key))
	f.Add(signed)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := wire.ParseCheckpoint(data)
		if err == nil && (!strings.HasPrefix(string(data)+"\n", c.Text()) || c.Verify(data, key.Key) == nil && c != want) {
			t.Fatalf("%q passed as %+v", data, c)
		}
	})
}

// Where the reads fall does not change the verdict on an export.
func FuzzSplitter(f *testing.F) {
	lines := strings.SplitAfter(everyKind(f), "\n")
	seed(f, everyKind(f), "\ufeff"+lines[0]+"\r\n\r\n"+lines[1], lines[0]+`{"a":"}\"","b":[{}]}`, "\xff\xfe{\x00}\x00", "[", "")
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := verify.Read(t.Context(), bytes.NewReader(data), verify.Options{})
		dripped, _ := verify.Read(t.Context(), iotest.OneByteReader(bytes.NewReader(data)), verify.Options{})
		if whole.Valid || whole.Verdict != dripped.Verdict || whole.Error.Code != dripped.Error.Code || whole.Error.Line != dripped.Error.Line {
			t.Fatalf("%s (%v) whole, and %s (%v) byte by byte", whole.Verdict, whole.Error, dripped.Verdict, dripped.Error)
		}
	})
}

// A packet is read back as it was written, and a valid one holds only what the log signed.
func FuzzPacket(f *testing.F) {
	key := forge.Key("packet")
	l := logtest.New(f, func(o *chain.Options) { o.Name, o.Signer = "shop", key })
	ref := l.Report(l.Expect(logtest.Payment("order", "1"), chain.Proceed), receipt.Succeeded).Ref
	proof, err := l.Prove(f.Context(), ref, &chain.ProveOptions{Bodies: true})
	must(f, err)
	want, err := packet.Parse(proof)
	must(f, err)
	f.Add(proof)
	trusting := verify.Options{Keys: []keys.Public{{Key: key.Public().(ed25519.PublicKey)}}}
	f.Fuzz(func(t *testing.T, data []byte) {
		report, _ := verify.Read(t.Context(), bytes.NewReader(data), trusting)
		p, err := packet.Parse(data)
		if err != nil {
			return
		}
		if report.Valid && !reflect.DeepEqual(p.Summary, want.Summary) || !report.Valid && bytes.Equal(data, proof) {
			t.Fatalf("%s: %v", report.Verdict, p.Summary)
		}
		if written, err := p.Encode(); err == nil && report.Valid {
			if again, err := packet.Parse(written); err != nil || !reflect.DeepEqual(again.Summary, p.Summary) || len(again.Items) != len(p.Items) {
				t.Fatalf("it is not read back: %v", err)
			}
		}
	})
}
