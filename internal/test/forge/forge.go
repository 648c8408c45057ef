// Package forge builds signed exports without the rules, as a dishonest key
// holder could. It is for tests and fixtures, and panics on misuse.
package forge

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Key returns the key whose seed is the SHA-256 of label.
func Key(label string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(label))
	return ed25519.NewKeyFromSeed(seed[:])
}

// A Log is an export in the making.
type Log struct {
	Name string             // for the checkpoint; the first receipt sets it
	Key  ed25519.PrivateKey // signs whatever comes next

	last  *sig.Signer
	lines []byte
	prev  [sha256.Size]byte
	tree  *compact.Range
	moved map[string]string // a receipt's hash as it was given, to its hash here
}

// New returns a log of the given receipts, each added by Append.
func New(key ed25519.PrivateKey, receipts ...receipt.Receipt) *Log {
	trees := &compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	l := &Log{Key: key, tree: trees.NewEmptyRange(0), moved: map[string]string{}}
	for _, r := range receipts {
		l.Append(r)
	}
	return l
}

// Link returns r with the seq and prev that come next. If r names an earlier
// receipt by a hash that linking has changed, it gets the new hash.
func (l *Log) Link(r receipt.Receipt) receipt.Receipt {
	r.Seq, r.Prev = int64(l.tree.End()), hex.EncodeToString(l.prev[:])
	r.Claim, r.Saw = cmp.Or(l.moved[r.Claim], r.Claim), cmp.Or(l.moved[r.Saw], r.Saw)
	return r
}

// Append links, signs and adds a receipt.
func (l *Log) Append(r receipt.Receipt) {
	l.Name = cmp.Or(l.Name, r.Name)
	l.AppendBytes(canon.Append(nil, new(l.Link(r))))
	l.moved[Hash(r)] = hex.EncodeToString(l.prev[:])
}

// AppendBytes signs and adds the bytes of a receipt just as they are.
func (l *Log) AppendBytes(canonical []byte) {
	e := wire.Entry{Bytes: canonical, Hash: tlog.RecordHash(canonical)}
	e.Sig = must(l.signer().Sign(e.Message()))
	l.lines, l.prev = append(append(l.lines, e.Line()...), '\n'), e.Hash
	check(l.tree.Append(e.Hash[:], nil))
}

func (l *Log) signer() *sig.Signer {
	if l.last == nil || !l.last.Public().Equal(l.Key.Public()) {
		l.last = must(sig.NewSigner(l.Key))
	}
	return l.last
}

// Checkpoint returns the signed note for the receipts so far.
func (l *Log) Checkpoint() []byte {
	root := must(l.tree.GetRootHash(nil))
	c := wire.Checkpoint{Name: cmp.Or(l.Name, "forged"), Size: int64(l.tree.End()), Root: [sha256.Size]byte(root)}
	return must(c.Sign(l.signer()))
}

// Export returns the receipts so far and their checkpoint.
func (l *Log) Export() []byte {
	return slices.Concat(l.lines, wire.CheckpointLine(l.Checkpoint()), []byte("\n"))
}

// Receipts returns the receipts of an export, to be changed and passed to New.
func Receipts(export []byte) (receipts []receipt.Receipt) {
	for line := range bytes.Lines(export) {
		e, _, err := wire.Parse(bytes.TrimSpace(line))
		if check(err); e != nil {
			receipts = append(receipts, e.Receipt)
		}
	}
	return receipts
}

// Hash returns the hash of a receipt in hex.
func Hash(r receipt.Receipt) string {
	hash := tlog.RecordHash(canon.Append(nil, &r))
	return hex.EncodeToString(hash[:])
}

// Genesis returns the first receipt of a log.
func Genesis(name string, key ed25519.PrivateKey, at time.Time) receipt.Receipt {
	public := key.Public().(ed25519.PublicKey)
	return receipt.Receipt{V: 1, Kind: receipt.KindGenesis, Time: at, Name: name, Key: hex.EncodeToString(public)}
}

// Authorization returns a first attempt at an intent, with a lease of five minutes.
func Authorization(in receipt.Intent, at time.Time) receipt.Receipt {
	preimage := in.Preimage(at)
	return receipt.Receipt{
		V: 1, Kind: receipt.KindAuthorization, Time: at, Ref: must(preimage.Ref()), Attempt: 1, Expires: at.Add(5 * time.Minute),
		Intent: &in, Preimage: preimage, IdempotencyKey: receipt.IdempotencyKey(in.Fingerprint(), 0),
	}
}

// Outcome returns an outcome for an authorization, one second after it.
func Outcome(authorization receipt.Receipt, status receipt.Status) receipt.Receipt {
	return receipt.Receipt{
		V: 1, Kind: receipt.KindOutcome, Time: authorization.Time.Add(time.Second),
		Ref: authorization.Ref, Claim: Hash(authorization), Status: status,
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
