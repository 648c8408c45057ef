package keys

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/rsa"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

func notEd25519(algorithm string) error {
	return fmt.Errorf("the key is %s, but only Ed25519 is supported", algorithm)
}

// algorithm names a parsed key that is not Ed25519.
func algorithm(key any) string {
	switch key.(type) {
	case *rsa.PrivateKey, *rsa.PublicKey:
		return "RSA"
	case *ecdsa.PrivateKey, *ecdsa.PublicKey:
		return "ECDSA"
	case *ecdh.PrivateKey, *ecdh.PublicKey:
		return "X25519"
	}
	return "of another algorithm"
}

func sshAlgorithm(key ssh.PublicKey) string {
	switch {
	case key.Type() == ssh.KeyAlgoRSA:
		return "RSA"
	case strings.HasPrefix(key.Type(), "ecdsa-"):
		return "ECDSA"
	}
	return key.Type()
}

// unreadable explains an error of crypto/x509, whose own words are about ASN.1.
func unreadable(format string, err error) error {
	if strings.Contains(err.Error(), "unknown") {
		return notEd25519(algorithm(nil))
	}
	return fmt.Errorf("the %s key is damaged or cut short", format)
}
