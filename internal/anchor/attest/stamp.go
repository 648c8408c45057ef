package attest

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // names a certificate in the older of the two attributes; it signs nothing
	"crypto/sha256"
	_ "crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/smallstep/pkcs7"
)

var (
	oidTSTInfo       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	oidSigningCert   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}
	oidSigningCertV2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}
	oidExtKeyUsage   = asn1.ObjectIdentifier{2, 5, 29, 37}

	strongHashes = map[string]crypto.Hash{
		pkcs7.OIDDigestAlgorithmSHA256.String(): crypto.SHA256,
		pkcs7.OIDDigestAlgorithmSHA384.String(): crypto.SHA384,
		pkcs7.OIDDigestAlgorithmSHA512.String(): crypto.SHA512,
	}
)

// An Imprint is RFC 3161's MessageImprint.
type Imprint struct {
	Algorithm pkix.AlgorithmIdentifier
	Digest    []byte
}

// ImprintOf returns the SHA-256 imprint of a checkpoint's text.
func ImprintOf(text string) Imprint {
	sum := sha256.Sum256([]byte(text))
	return Imprint{pkix.AlgorithmIdentifier{Algorithm: pkcs7.OIDDigestAlgorithmSHA256, Parameters: asn1.NullRawValue}, sum[:]}
}

type tstInfo struct {
	Version  int
	Policy   asn1.ObjectIdentifier
	Imprint  Imprint
	Serial   *big.Int
	Time     time.Time `asn1:"generalized"`
	Accuracy struct {
		Seconds int `asn1:"optional"`
		Millis  int `asn1:"optional,tag:0"`
		Micros  int `asn1:"optional,tag:1"`
	} `asn1:"optional"`
	Ordering bool     `asn1:"optional"`
	Nonce    *big.Int `asn1:"optional"`
}

// A Stamp is a token that is well signed by the certificate inside it. Anyone
// can make one: it is evidence only once [Root.Issued] accepts it.
type Stamp struct {
	Time   time.Time
	Nonce  *big.Int // nil if it has none
	Signer *x509.Certificate

	bundled []*x509.Certificate
}

// ReadStamp checks that an RFC 3161 token is whole, and is over text.
func ReadStamp(token []byte, text string) (*Stamp, error) {
	signed, err := pkcs7.Parse(token)
	if err != nil {
		return nil, errors.New("the time stamp is corrupt: it is not a CMS message")
	}
	signer := signed.GetOnlySigner()
	if signer == nil {
		return nil, errors.New("the time stamp does not have one signer, with its certificate")
	}
	if err := signed.Verify(); err != nil {
		return nil, fmt.Errorf("the time stamp is corrupt, or signed by a method that is not supported: %.100s", err.Error())
	}
	var contentType asn1.ObjectIdentifier
	var info tstInfo
	_ = signed.UnmarshalSignedAttribute(pkcs7.OIDAttributeContentType, &contentType) // if absent, it does not match
	rest, err := asn1.Unmarshal(signed.Content, &info)
	switch want := ImprintOf(text); {
	case err != nil || len(rest) > 0 || info.Version != 1 || !contentType.Equal(oidTSTInfo):
		return nil, errors.New("the token is not a time stamp")
	case strongHashes[signed.Signers[0].DigestAlgorithm.Algorithm.String()] == 0:
		return nil, errors.New("the time stamp is signed with a hash weaker than SHA-256")
	case !namesSigner(signed, signer):
		return nil, errors.New("the time stamp's signature does not cover its certificate")
	case !onlyStamps(signer):
		return nil, errors.New("the time stamp's certificate is not one for time stamping alone")
	case !info.Imprint.Algorithm.Algorithm.Equal(want.Algorithm.Algorithm) || !bytes.Equal(info.Imprint.Digest, want.Digest):
		return nil, errors.New("the time stamp does not match the checkpoint: it was issued for something else")
	}
	return &Stamp{info.Time.UTC(), info.Nonce, signer, signed.Certificates}, nil
}

// namesSigner checks the signing-certificate attribute of RFC 5816 or RFC 2634.
func namesSigner(signed *pkcs7.PKCS7, signer *x509.Certificate) bool {
	var attribute struct {
		Certificates []struct {
			Algorithm pkix.AlgorithmIdentifier `asn1:"optional"`
			Digest    []byte
		}
	}
	hash := crypto.SHA256
	if signed.UnmarshalSignedAttribute(oidSigningCertV2, &attribute) != nil {
		if hash = crypto.SHA1; signed.UnmarshalSignedAttribute(oidSigningCert, &attribute) != nil {
			return false
		}
	}
	if len(attribute.Certificates) == 0 {
		return false
	}
	first := attribute.Certificates[0]
	if first.Algorithm.Algorithm != nil {
		if hash = strongHashes[first.Algorithm.Algorithm.String()]; hash == 0 {
			return false
		}
	}
	h := hash.New()
	h.Write(signer.Raw)
	return bytes.Equal(h.Sum(nil), first.Digest)
}

// onlyStamps applies RFC 3161, section 2.3.
func onlyStamps(c *x509.Certificate) bool {
	critical := slices.ContainsFunc(c.Extensions, func(e pkix.Extension) bool { return e.Critical && e.Id.Equal(oidExtKeyUsage) })
	return critical && len(c.UnknownExtKeyUsage) == 0 && slices.Equal(c.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping})
}
