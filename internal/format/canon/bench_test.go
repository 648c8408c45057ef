package canon

import (
	"strings"
	"testing"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// BenchmarkStruct is the reason for encode.go and decode.go.
func BenchmarkStruct(b *testing.B) {
	hash := strings.Repeat("a1", 32)
	s := &sample{Text: hash, Count: 7, When: time.UnixMilli(1779494400123).UTC(), List: []string{hash, hash}, Inner: &inner{hash}}
	data := Append(nil, s)
	run(b, "write/ours", func() { Append(data[:0], s) })
	run(b, "write/library", func() {
		out, _ := jsonv2.Marshal(s)
		_ = (*jsontext.Value)(&out).Canonicalize()
	})
	run(b, "read/ours", func() { Exact(data, new(sample)) })
	run(b, "read/library", func() {
		_ = new(jsontext.Value(data).Clone()).Canonicalize()
		_ = jsonv2.Unmarshal(data, new(sample))
	})
}

// BenchmarkTransform is the reason for transformPlain.
func BenchmarkTransform(b *testing.B) {
	const args = `{"amount":4200,"currency":"usd","customer":"cus_123","items":[{"n":2,"sku":"a-1"}]}`
	run(b, "short-cut", func() { _, _ = Transform([]byte(args)) })
	run(b, "long-way", func() { _, _ = Transform([]byte("[0.5," + args + "]")) })
}

func run(b *testing.B, name string, step func()) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			step()
		}
	})
}
