// Package differential gives the Go and TypeScript verifiers the same random exports
// and packets, honest and forged, and demands the same answer from both.
//
//	go test ./internal/test/differential -stories 200 -seed 1
//
// With -released, the path of v0.1.0's counterfoil-verify, that program must answer
// alike on each file of version 1, and exit 2 on each honest one of version 2.
package differential
