package attest

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A Root is the certificates that someone trusts to vouch for time stamps.
type Root struct {
	Name string
	Pool *x509.CertPool
}

// LoadRoots reads files of certificates, in PEM or DER.
func LoadRoots(paths []string) ([]Root, error) {
	roots := make([]Root, len(paths))
	for i, path := range paths {
		var err error
		if roots[i], err = loadRoot(path); err != nil {
			return nil, err
		}
	}
	return roots, nil
}

func loadRoot(path string) (Root, error) {
	f, err := os.Open(path)
	if err != nil {
		return Root{}, err
	}
	defer func() { _ = f.Close() }()
	data, err := text.ReadAll(f, maxFile, path)
	if err != nil {
		return Root{}, err
	}
	certs, err := x509.ParseCertificates(data)
	if err != nil {
		certs, err = x509.ParseCertificates(fromPEM(data))
	}
	if err != nil || len(certs) == 0 {
		return Root{}, fmt.Errorf("%s is not a file of certificates, in PEM or DER", path)
	}
	root := Root{path, x509.NewCertPool()}
	for _, c := range certs {
		root.Pool.AddCert(c)
	}
	return root, nil
}

// fromPEM joins the certificates in a text, however its lines are ended and indented.
func fromPEM(data []byte) (der []byte) {
	data, _ = text.Decode(data) // what is not text holds none
	var clean []byte
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\n' || r == '\r' }) {
		clean = append(append(clean, bytes.TrimSpace(line)...), '\n')
	}
	for block, rest := pem.Decode(clean); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	return der
}

// Issued checks that a stamp's certificate led to the root at the stamp's own
// time, so that a stamp outlives its certificate. Revocation cannot be seen offline.
func (r Root) Issued(s *Stamp) error {
	opts := x509.VerifyOptions{Roots: r.Pool, Intermediates: x509.NewCertPool(), CurrentTime: s.Time,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping}}
	for _, c := range s.bundled {
		opts.Intermediates.AddCert(c)
	}
	if _, err := s.Signer.Verify(opts); err != nil {
		return fmt.Errorf("the time stamp is from %.100q, which does not lead to your root (%w)", s.Signer.Subject, err)
	}
	return nil
}
