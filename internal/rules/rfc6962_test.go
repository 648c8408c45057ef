package rules

import (
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/tlog"
)

// treeHasher is the hashing with which the log builds its tree.
type treeHasher struct{}

func (treeHasher) EmptyRoot() []byte               { return new(sha256.Sum256(nil))[:] }
func (treeHasher) HashLeaf(leaf []byte) []byte     { return new(tlog.RecordHash(leaf))[:] }
func (treeHasher) HashChildren(l, r []byte) []byte { return hashChildren(l, r) }
func (treeHasher) Size() int                       { return sha256.Size }

func TestPublishedProofs(t *testing.T) {
	dir := os.Getenv("COUNTERFOIL_VECTORS")
	if dir == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "rfc6962", "testdata", "*", "*", "*.json"))
	deeper, _ := filepath.Glob(filepath.Join(dir, "rfc6962", "testdata", "*", "*", "*", "*.json"))
	paths = append(paths, deeper...)
	valid := 0
	for _, path := range paths {
		var v struct {
			LeafIdx, TreeSize, Size1, Size2 uint64
			Root, LeafHash, Root1, Root2    []byte
			Proof                           [][]byte
			WantErr                         bool
		}
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &v) != nil {
			t.Fatalf("cannot read %s: %v", path, err)
		}
		// The writer hashes with the first, and a packet is checked with the second.
		for _, hasher := range []merkle.LogHasher{treeHasher{}, rfc6962.DefaultHasher} {
			switch {
			case strings.HasPrefix(path, filepath.Join(dir, "rfc6962", "testdata", "inclusion")):
				err = proof.VerifyInclusion(hasher, v.LeafIdx, v.TreeSize, v.LeafHash, v.Proof, v.Root)
			case v.Size1 == 0:
				// This release of the library accepts any proof from an empty tree. What
				// refuses one here is that a log has no root of size 0 to start from.
				_, err = (&State{Head: Head{Size: int64(v.Size2)}}).Root(0)
			default:
				err = proof.VerifyConsistency(hasher, v.Size1, v.Size2, v.Proof, v.Root1, v.Root2)
			}
			if (err != nil) != v.WantErr {
				t.Errorf("%s with %T: got %v", path, hasher, err)
			}
		}
		if !v.WantErr {
			valid++
		}
	}
	if len(paths) != 196 || valid != 12 {
		t.Errorf("found %d cases, %d of them valid; want 196 and 12", len(paths), valid)
	}
}
