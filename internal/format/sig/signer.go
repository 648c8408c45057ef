package sig

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// A Signer makes signatures that Verify accepts. It is safe for concurrent use.
type Signer struct {
	public  ed25519.PublicKey
	private voi.PrivateKey // nil when the key is held elsewhere

	mu       sync.Mutex // crypto.Signer does not promise to be safe for concurrent use
	external crypto.Signer
}

// NewSigner returns a Signer for an Ed25519 key, in memory or held elsewhere.
func NewSigner(key crypto.Signer) (*Signer, error) {
	switch key := key.(type) {
	case nil:
		return nil, errors.New("no signing key was given")
	case *ed25519.PrivateKey:
		if key == nil {
			return NewSigner(nil)
		}
		return NewSigner(*key)
	case ed25519.PrivateKey:
		if err := CheckPrivateKey(key); err != nil {
			return nil, err
		}
		return &Signer{public: key.Public().(ed25519.PublicKey), private: voi.PrivateKey(slices.Clone(key))}, nil
	}
	public, ok := key.Public().(ed25519.PublicKey)
	if !ok {
		return nil, fmt.Errorf("the signing key must be Ed25519, but its public key is a %T", key.Public())
	}
	if err := CheckKey(public); err != nil {
		return nil, err
	}
	return &Signer{public: slices.Clone(public), external: key}, nil
}

// CheckPrivateKey says why key must not sign, or returns nil. Signing with a
// public half that does not belong to the seed can reveal the secret.
func CheckPrivateKey(key ed25519.PrivateKey) error {
	if len(key) != ed25519.PrivateKeySize {
		return fmt.Errorf("an Ed25519 private key has %d bytes, and this one has %d", ed25519.PrivateKeySize, len(key))
	}
	if !key.Equal(ed25519.NewKeyFromSeed(key.Seed())) {
		return errors.New("the private key is damaged: its public half does not match its seed")
	}
	return nil
}

// Public returns the key that verifies the signatures.
func (s *Signer) Public() ed25519.PublicKey { return slices.Clone(s.public) }

// Sign signs msg. What an external signer returns is checked first, because one
// bad signature would spoil an append-only log for good.
func (s *Signer) Sign(msg []byte) ([]byte, error) {
	if s.private != nil {
		return voi.Sign(s.private, msg), nil
	}
	signature, err := s.signExternally(msg)
	if err != nil {
		return nil, fmt.Errorf("the signer failed: %w", err)
	}
	if !Verify(s.public, msg, signature) {
		return nil, errors.New("the signer returned a signature that its own public key does not verify")
	}
	return signature, nil
}

func (s *Signer) signExternally(msg []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	signature, err := s.external.Sign(rand.Reader, msg, crypto.Hash(0))
	return slices.Clone(signature), err // the signer may reuse its buffer
}
