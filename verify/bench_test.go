package verify_test

import (
	"crypto/ed25519"
	"runtime"
	"testing"
	"time"
)

// BenchmarkVerify reports receipts a second, and the rate for each core as a
// multiple of a bare crypto/ed25519 loop in the same run. Use -cpu 1,2 for scaling.
func BenchmarkVerify(b *testing.B) {
	const actions = 50_000 // enough that most of them leave memory
	export := payments(actions).Export()
	b.SetBytes(int64(len(export)))
	for b.Loop() {
		if r := read(b, export, trusting); !r.Valid {
			b.Fatal(r.Error)
		}
	}
	rate := float64(b.N) * (2*actions + 1) / b.Elapsed().Seconds()
	b.ReportMetric(rate, "receipts/s")
	b.ReportMetric(rate/float64(runtime.GOMAXPROCS(0))/bareRate(b), "x-ed25519/core")
}

func bareRate(b *testing.B) float64 {
	const rounds = 20_000
	message := make([]byte, 55) // as long as what a log signs
	signature, start := ed25519.Sign(key, message), time.Now()
	for range rounds {
		if !ed25519.Verify(trusting.Keys[0].Key, message, signature) {
			b.Fatal("a good signature failed")
		}
	}
	return rounds / time.Since(start).Seconds()
}
