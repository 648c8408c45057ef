package anchortest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/smallstep/pkcs7"

	"github.com/counterfoil/counterfoil/internal/anchor/attest"
)

// A Query is an RFC 3161 request.
type Query struct {
	Version         int
	Imprint         attest.Imprint
	Nonce           *big.Int `asn1:"optional"`
	WantCertificate bool     `asn1:"optional"`
}

// An Authority issues time stamps under a root of its own.
type Authority struct {
	URL  string
	Root string // a PEM file
	// BendQuery and BendReply, if set, make it misbehave.
	BendQuery func(*Query)
	BendReply func([]byte) []byte
	// Now is the stand-in's clock.
	Now time.Time

	t    testing.TB
	dir  string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// A NewAuthority starts an authority. Adjust changes its certificate.
type NewAuthority func(t testing.TB, adjust ...func(*x509.Certificate)) *Authority

// EachAuthority runs a test against the stand-in, and against `openssl ts` if it is installed.
func EachAuthority(t *testing.T, test func(*testing.T, NewAuthority)) {
	t.Run("stand-in", func(t *testing.T) { test(t, StandInAuthority) })
	t.Run("openssl", func(t *testing.T) { test(t, OpenSSL("sha256")) })
}

// StandInAuthority signs tokens itself.
func StandInAuthority(t testing.TB, adjust ...func(*x509.Certificate)) *Authority {
	a := newAuthority(t, adjust)
	a.serve(a.sign)
	return a
}

// OpenSSL puts `openssl ts` behind HTTP, or skips the test. It names its certificate by certHash.
func OpenSSL(certHash string) NewAuthority {
	return func(t testing.TB, adjust ...func(*x509.Certificate)) *Authority {
		installed(t, "openssl")
		a := newAuthority(t, adjust)
		key, err := x509.MarshalPKCS8PrivateKey(a.key)
		must(t, err)
		a.write("tsa.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
		a.write("tsa.cnf", []byte("[tsa]\ndefault_tsa=ours\n[ours]\nserial=serial\nsigner_cert=tsa.pem\nsigner_key=tsa.key\nsigner_digest=sha256\n"+
			"default_policy=1.2.3.4\ndigests=sha256\naccuracy=secs:1,millisecs:500\nordering=yes\ntsa_name=yes\ness_cert_id_alg="+certHash+"\n"))
		a.serve(func(_ Query, der []byte) ([]byte, error) {
			a.write("query", der)
			run(t, a.dir, "openssl", "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query", "-out", "reply")
			return os.ReadFile(filepath.Join(a.dir, "reply"))
		})
		return a
	}
}

func newAuthority(t testing.TB, adjust []func(*x509.Certificate)) *Authority {
	a := &Authority{t: t, dir: t.TempDir(), Now: time.Now()}
	root, rootKey := a.issue("root.pem", &x509.Certificate{Subject: pkix.Name{CommonName: "Test root"}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign, NotBefore: a.Now.AddDate(-9, 0, 0), NotAfter: a.Now.AddDate(9, 0, 0)}, nil, nil)
	stamping, err := asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}})
	must(t, err)
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "Test authority"}, NotBefore: a.Now.AddDate(0, 0, -1), NotAfter: a.Now.AddDate(0, 0, 1),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: stamping}}}
	for _, fn := range adjust {
		fn(leaf)
	}
	a.cert, a.key = a.issue("tsa.pem", leaf, root, rootKey)
	a.Root = filepath.Join(a.dir, "root.pem")
	return a
}

func (a *Authority) issue(file string, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(a.t, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	must(a.t, err)
	a.write(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	cert, err := x509.ParseCertificate(der)
	must(a.t, err)
	return cert, key
}

func (a *Authority) write(file string, data []byte) {
	if err := os.WriteFile(filepath.Join(a.dir, file), data, 0o600); err != nil {
		a.t.Error(err)
	}
}

func (a *Authority) serve(answer func(q Query, der []byte) ([]byte, error)) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		der, _ := io.ReadAll(r.Body)
		var q Query
		if _, err := asn1.Unmarshal(der, &q); err != nil || r.Header.Get("Content-Type") != "application/timestamp-query" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		if a.BendQuery != nil {
			a.BendQuery(&q)
			der, _ = asn1.Marshal(q)
		}
		reply, err := answer(q, der)
		if err != nil {
			a.t.Error(err)
		} else if a.BendReply != nil {
			reply = a.BendReply(reply)
		}
		_, _ = w.Write(reply)
	}))
	a.t.Cleanup(server.Close)
	a.URL = server.URL
}

func (a *Authority) sign(q Query, _ []byte) ([]byte, error) {
	info, _ := asn1.Marshal(struct {
		Version int
		Policy  asn1.ObjectIdentifier
		Imprint attest.Imprint
		Serial  int
		Time    time.Time `asn1:"generalized"`
		Nonce   *big.Int  `asn1:"optional"`
	}{1, asn1.ObjectIdentifier{1, 2, 3, 4}, q.Imprint, 1, a.Now.UTC(), q.Nonce})
	signed, err := pkcs7.NewSignedData(info)
	if err != nil {
		return nil, err
	}
	signed.GetSignedData().ContentInfo.ContentType = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	signed.SetDigestAlgorithm(pkcs7.OIDDigestAlgorithmSHA256)
	sum := sha256.Sum256(a.cert.Raw)
	named := pkcs7.Attribute{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}, Value: [][][][]byte{{{sum[:]}}}}
	if err := signed.AddSigner(a.cert, a.key, pkcs7.SignerInfoConfig{ExtraSignedAttributes: []pkcs7.Attribute{named}}); err != nil {
		return nil, err
	}
	token, err := signed.Finish()
	if err != nil {
		return nil, err
	}
	return asn1.Marshal([]any{[]int{0}, asn1.RawValue{FullBytes: token}})
}
