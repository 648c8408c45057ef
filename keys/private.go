// Package keys makes, loads and names the Ed25519 keys that sign and verify a log.
//
// A private key is a PKCS#8 PEM or an OpenSSH file, with or without a passphrase.
// A key that is held elsewhere needs nothing from this package: a log takes any
// [crypto.Signer] whose public key is Ed25519.
//
// No error from this package quotes key material.
package keys

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/text"
)

// maxText bounds a key file or literal.
const maxText = 1 << 20

var errTooLong = fmt.Errorf("the key text is larger than the limit of %d MiB", maxText>>20)

// ErrPassphrase means that a private key is encrypted, and that the passphrase is
// missing or wrong. Test for it with [errors.Is].
var ErrPassphrase = errors.New("the private key needs its passphrase")

var (
	errNoPassphrase    = fmt.Errorf("%w, and none was given", ErrPassphrase)
	errWrongPassphrase = fmt.Errorf("%w, and the one given is wrong", ErrPassphrase)
)

// Generate returns a new random key.
func Generate() (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	return key, err
}

// Marshal returns key as PKCS#8 PEM, not encrypted.
func Marshal(key ed25519.PrivateKey) ([]byte, error) {
	if err := sig.CheckPrivateKey(key); err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// Load reads a private key from a file or a pipe, as [Parse] does.
func Load(path string, passphrase []byte) (crypto.Signer, error) {
	if path == "" {
		return nil, errors.New("the path of the private key is empty")
	}
	data, err := text.ReadFile(path, maxText)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && looksLiteral(path) {
		return nil, fmt.Errorf("the path looks like a key, so it is not shown; give the path of the key's file: %w", failed.Err)
	}
	if err != nil {
		return nil, err
	}
	key, err := Parse(data, passphrase)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text.Safe(path), err)
	}
	return key, nil
}

// Parse reads the one private key in data, which is PKCS#8 PEM or OpenSSH's format.
// The passphrase is used only if the key is encrypted. The result is an
// [ed25519.PrivateKey].
func Parse(data, passphrase []byte) (crypto.Signer, error) {
	block, err := privateBlock(data)
	if err != nil {
		return nil, err
	}
	parsed, err := parsePrivateBlock(block, passphrase)
	if err != nil {
		return nil, err
	}
	if pointer, ok := parsed.(*ed25519.PrivateKey); ok {
		parsed = *pointer
	}
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, notEd25519(algorithm(parsed))
	}
	if err := sig.CheckPrivateKey(key); err != nil {
		return nil, err
	}
	return key, nil
}

func privateBlock(data []byte) (*pem.Block, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	if len(data) > maxText {
		return nil, errTooLong
	}
	var found *pem.Block
	for _, match := range pemBlock().FindAllStringSubmatch(string(data), -1) {
		block, err := decodePEM(match)
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		if found != nil {
			return nil, errors.New("there is more than one private key; keep only the one that signs the log")
		}
		found = block
	}
	if found != nil {
		return found, nil
	}
	// Bare hex may as well be a seed, so it is not called a public key.
	if _, err := parsePublic(string(data)); err == nil && !hexKey().Match(bytes.TrimSpace(data)) {
		return nil, errors.New("this is a public key, where a private key is wanted")
	}
	return nil, errors.New("no private key found: expected PKCS#8 PEM (BEGIN PRIVATE KEY) or OpenSSH (BEGIN OPENSSH PRIVATE KEY)")
}

func parsePrivateBlock(block *pem.Block, passphrase []byte) (any, error) {
	switch block.Type {
	case "PRIVATE KEY":
		key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
		if err != nil {
			return nil, unreadable("PKCS#8", err)
		}
		return key, nil
	case "ENCRYPTED PRIVATE KEY":
		return decryptPKCS8(block.Bytes, passphrase)
	case "OPENSSH PRIVATE KEY":
		return parseOpenSSH(pem.EncodeToMemory(block), passphrase)
	}
	return nil, notEd25519(strings.TrimSuffix(block.Type, " PRIVATE KEY"))
}

func decryptPKCS8(der, passphrase []byte) (key any, err error) {
	if len(passphrase) == 0 {
		return nil, errNoPassphrase
	}
	// The library panics when the IV or the ciphertext does not fill its blocks.
	defer func() {
		if recover() != nil {
			key, err = nil, errors.New("the encrypted PKCS#8 key is damaged")
		}
	}()
	key, err = pkcs8.ParsePKCS8PrivateKey(der, passphrase)
	if err == nil {
		return key, nil
	}
	if strings.Contains(err.Error(), "incorrect password") { // the library exports no error to compare with
		return nil, errWrongPassphrase
	}
	return nil, fmt.Errorf("the encrypted PKCS#8 key is damaged, or its cipher is not supported: %w", err)
}

func parseOpenSSH(data, passphrase []byte) (any, error) {
	key, err := ssh.ParseRawPrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if locked.PublicKey != nil && locked.PublicKey.Type() != ssh.KeyAlgoED25519 {
			return nil, notEd25519(sshAlgorithm(locked.PublicKey))
		}
		if len(passphrase) == 0 {
			return nil, errNoPassphrase
		}
		key, err = ssh.ParseRawPrivateKeyWithPassphrase(data, passphrase)
	}
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, errWrongPassphrase
	}
	if err != nil {
		return nil, fmt.Errorf("the OpenSSH key is damaged, cut short or of a kind that is not supported: %w", err)
	}
	return key, nil
}
