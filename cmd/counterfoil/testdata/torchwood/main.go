// Check-tlog-proof checks the proof on stdin with torchwood, under the verifier key that
// is its argument, and prints the receipt that it proves. It is a module of its own
// because torchwood needs a newer Go than Counterfoil does.
package main

import (
	"io"
	"log"
	"os"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func main() {
	key, err := note.NewVerifier(os.Args[1])
	check(err)
	proof, err := io.ReadAll(os.Stdin)
	check(err)
	receipt, err := torchwood.ProofExtraData(proof)
	check(err)
	policy := torchwood.ThresholdPolicy(2, torchwood.OriginPolicy(key.Name()), torchwood.SingleVerifierPolicy(key))
	check(torchwood.VerifyProof(policy, tlog.RecordHash(receipt), proof))
	_, err = os.Stdout.Write(receipt)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
