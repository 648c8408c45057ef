package sig_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/test/sigtest"
)

var (
	private  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, 32))
	public   = private.Public().(ed25519.PublicKey)
	order, _ = new(big.Int).SetString("7237005577332262213973186563042994240857116359379907606001950938285454250989", 10)
)

func signed(n int) (msgs, sigs [][]byte) {
	for i := range n {
		msgs = append(msgs, fmt.Appendf(nil, "message %d", i))
		sigs = append(sigs, ed25519.Sign(private, msgs[i]))
	}
	return msgs, sigs
}

func number(littleEndian []byte) *big.Int {
	b := slices.Clone(littleEndian)
	slices.Reverse(b)
	return new(big.Int).SetBytes(b)
}

func encode(n *big.Int) []byte {
	b := n.FillBytes(make([]byte, 32))
	slices.Reverse(b)
	return b
}

// fieldPrimePlus returns a non-canonical encoding of the point whose y is n.
func fieldPrimePlus(n int64) []byte {
	return encode(new(big.Int).Add(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(n-19)))
}

// withR signs with the nonce zero, which satisfies the cofactored equation for any R of small order.
func withR(r, msg []byte) []byte {
	secret := sha512.Sum512(private.Seed())
	secret[0] &= 248
	secret[31] = secret[31]&127 | 64
	k := sha512.Sum512(slices.Concat(r, public, msg))
	s := new(big.Int).Mul(number(k[:]), number(secret[:32]))
	return slices.Concat(r, encode(s.Mod(s, order)))
}

func torsion(i int) []byte {
	return curve.NewCompressedEdwardsY().SetEdwardsPoint(curve.EIGHT_TORSION[i])[:]
}

func TestOneRuleSinglyAndInBatches(t *testing.T) {
	msg := []byte("receipt")
	good := ed25519.Sign(private, msg)
	negativeZero := torsion(0)
	negativeZero[31] |= 0x80
	msgs, sigs := signed(200)
	for name, c := range map[string]struct {
		sig  []byte
		good bool
	}{
		"ordinary":          {good, true},
		"R of mixed order":  {sigtest.Cofactored(private, msg), true},
		"R is the identity": {withR(torsion(0), msg), true},
		"R of order eight":  {withR(torsion(1), msg), true},
		"R with y above p":  {withR(fieldPrimePlus(1), msg), false},
		"R with x of -0":    {withR(negativeZero, msg), false},
		"R off the curve":   {withR(encode(big.NewInt(2)), msg), false},
		"S plus the order":  {slices.Concat(good[:32], encode(new(big.Int).Add(number(good[32:]), order))), false},
		"another message":   {sigs[0], false},
		"short":             {good[:63], false},
		"long":              {append(slices.Clone(good), 0), false},
		"absent":            {nil, false},
	} {
		if got := sig.Verify(public, msg, c.sig); got != c.good {
			t.Errorf("%s: Verify = %v", name, got)
		}
		for _, n := range []int{1, 8, 200} { // the library changes its algorithm near 95
			m, s, want := slices.Clone(msgs[:n]), slices.Clone(sigs[:n]), n/2
			m[n/2], s[n/2] = msg, c.sig
			if c.good {
				want = -1
			}
			if got := sig.FirstBad(public, m, s); got != want {
				t.Errorf("%s, among %d: FirstBad = %d, want %d", name, n, got, want)
			}
		}
	}
}

func TestCofactoredDividesVerifiers(t *testing.T) {
	msgs, _ := signed(16)
	for _, msg := range msgs {
		s := sigtest.Cofactored(private, msg)
		if !sig.Verify(public, msg, s) || ed25519.Verify(public, msg, s) {
			t.Errorf("%s: want a signature that only the cofactored rule accepts", msg)
		}
		if !bytes.Equal(s, sigtest.Cofactored(private, msg)) {
			t.Errorf("%s: two calls gave two signatures", msg)
		}
	}
}

func TestBadKeys(t *testing.T) {
	if err := sig.CheckKey(public); err != nil {
		t.Fatal(err)
	}
	causes := map[string]string{
		"":                            "has 0",
		string(public[:31]):           "has 31",
		string(encode(big.NewInt(2))): "not a point",
		string(fieldPrimePlus(3)):     "canonical",
	}
	for i := range 8 {
		causes[string(torsion(i))] = "small order"
	}
	// Under a key of small order this satisfies the equation for every message.
	forged := slices.Concat(torsion(0), make([]byte, 32))
	for key, cause := range causes {
		key := ed25519.PublicKey(key)
		if err := sig.CheckKey(key); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%x: got %v, want %q", key, err, cause)
		}
		if sig.Verify(key, nil, forged) || sig.FirstBad(key, [][]byte{nil}, [][]byte{forged}) != 0 {
			t.Errorf("%x: a forgery passed", key)
		}
	}
}

func TestFirstBadFindsTheFirst(t *testing.T) {
	msgs, sigs := signed(1030)
	check := func(msgs, sigs [][]byte, want int) {
		t.Helper()
		if got := sig.FirstBad(public, msgs, sigs); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
	check(nil, nil, -1)
	check(msgs, sigs, -1)
	check(msgs[:3], sigs[:2], 2)
	check(nil, sigs[:2], 0)
	for _, i := range []int{1029, 1024, 1023, 0} {
		sigs[i][40] ^= 1
		check(msgs, sigs, i)
	}
}

// device is an external signer that is not safe for concurrent use.
type device struct {
	public crypto.PublicKey
	key    ed25519.PrivateKey
	err    error
	buffer [64]byte
}

func (d *device) Public() crypto.PublicKey { return d.public }

func (d *device) Sign(r io.Reader, msg []byte, opts crypto.SignerOpts) ([]byte, error) {
	s, err := d.key.Sign(r, msg, opts)
	copy(d.buffer[:], s)
	return d.buffer[:], errors.Join(err, d.err)
}

func TestSignersAgreeWithTheStandardLibrary(t *testing.T) {
	msgs, want := signed(32)
	for _, key := range []crypto.Signer{private, &private, &device{public: public, key: private}} {
		signer, err := sig.NewSigner(key)
		if err != nil || !signer.Public().Equal(public) {
			t.Fatalf("%T: wrong public key, or %v", key, err)
		}
		got := make([][]byte, len(msgs))
		var wg sync.WaitGroup
		for i, msg := range msgs {
			wg.Go(func() { got[i], _ = signer.Sign(msg) })
		}
		wg.Wait()
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%T: the signatures differ", key)
		}
	}
}

func TestBadSigners(t *testing.T) {
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	other := ed25519.NewKeyFromSeed(make([]byte, 32))
	for cause, key := range map[string]crypto.Signer{
		"no signing key":  nil,
		"must be Ed25519": p256,
		"has 32":          private[:32],
		"does not match":  slices.Concat(private[:32], other[32:]),
		"small order":     &device{public: ed25519.PublicKey(torsion(0)), key: private},
		"does not verify": &device{public: public, key: other},
		"unplugged":       &device{public: public, key: private, err: errors.New("unplugged")},
	} {
		signer, err := sig.NewSigner(key)
		if err == nil {
			_, err = signer.Sign([]byte("receipt"))
		}
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	msgs, sigs := signed(1024)
	run := func(name string, n int, good func() bool) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !good() {
					b.Fatal("a good signature failed")
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/sig")
		})
	}
	run("stdlib", 1, func() bool { return ed25519.Verify(public, msgs[0], sigs[0]) })
	run("single", 1, func() bool { return sig.Verify(public, msgs[0], sigs[0]) })
	for _, n := range []int{64, 256, 1024} {
		run(fmt.Sprint("batch", n), n, func() bool { return sig.FirstBad(public, msgs[:n], sigs[:n]) < 0 })
	}
}
