package keys

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"
	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/text"
)

// Public is a public key, with its name if its format gives it one.
type Public struct {
	Name string
	Key  ed25519.PublicKey
}

// String returns the key as a C2SP verifier-key line, or in hex if it has no name
// that such a line can hold. [ParsePublic] reads both.
func (p Public) String() string {
	if validName(p.Name) {
		if line, err := note.NewEd25519VerifierKey(p.Name, p.Key); err == nil {
			return line
		}
	}
	return hex.EncodeToString(p.Key)
}

func validName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, func(c rune) bool {
		return c == '+' || unicode.IsSpace(c) || unicode.IsControl(c)
	})
}

const publicFormats = "a C2SP verifier key (name+id+key), PEM, OpenSSH, JWK or 64 hex digits"

var (
	errPrivate = errors.New("this is a private key, where a public key is wanted; keep it secret, and give its public key")
	errFormat  = errors.New("not a public key: expected " + publicFormats)
)

var (
	hexKey      = text.Pattern(`^(?:0[xX])?([0-9a-fA-F]{16,})$`)
	verifierKey = text.Pattern(`^([^+\s]+)\+([0-9a-fA-F]{8})\+(\S*)$`)
	sshKey      = text.Pattern(`(?:^|\s)(?:ssh|ecdsa|sk)-\S+\s+AAAA`)
	jsonObject  = text.Pattern(`^\{\s*["}]`)
	secretKey   = text.Pattern(`PRIVATE KEY-----|PRIVATE\+KEY\+|PuTTY-User-Key-File`)
	// base64Run matches what may be a secret in a form that is not read here.
	base64Run = text.Pattern(`^[A-Za-z0-9+/_-]{42,}={0,2}$`)
)

// ParsePublic reads the one or more public keys in data. It reads
//
//   - C2SP verifier-key lines (name+id+key), whose id it checks;
//   - PEM (BEGIN PUBLIC KEY);
//   - OpenSSH lines (ssh-ed25519 AAAA...);
//   - a JWK or a JWK set, where "kid" is the name and a set's other algorithms are skipped;
//   - 64 hex digits, in either case, with or without 0x. (Nothing tells them from a private seed.)
//
// The text may mix them, have blank lines and # comments, and be in UTF-8 or UTF-16.
// A key that cannot be read, or that is of small order, fails the whole call.
func ParsePublic(data []byte) ([]Public, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	return parsePublic(string(data))
}

// LoadPublic is [ParsePublic] for what a person types: the keys themselves, or the
// name of a file that holds them.
//
// An argument that is a good key is never opened as a file, so a file that comes
// with an export cannot stand in for the key that the auditor typed.
func LoadPublic(fileOrLiteral string) ([]Public, error) {
	keys, literalErr := parsePublic(fileOrLiteral)
	if literalErr == nil {
		return keys, nil
	}
	path := fileOrLiteral
	if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrPermission) {
		switch {
		case !looksLiteral(path):
			return nil, fmt.Errorf("%.256q is neither a public key nor a file: %w", path, errors.Unwrap(err))
		case errors.Is(literalErr, errFormat):
			return nil, fmt.Errorf("no such file, and %w", literalErr)
		}
		return nil, literalErr
	}
	data, err := text.ReadFile(path, maxText)
	if err != nil {
		return nil, err
	}
	if keys, err = parsePublic(string(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", text.Safe(path), err)
	}
	return keys, nil
}

// looksLiteral reports whether s was meant as a key, and so must not be quoted.
func looksLiteral(s string) bool {
	s = strings.TrimSpace(s)
	if s == "" || strings.Contains(s, "\n") || strings.Contains(s, "-----") || strings.HasPrefix(s, "{") {
		return true
	}
	mayBeSecret := base64Run().MatchString(s) && (strings.HasSuffix(s, "=") || strings.Count(s, "/") < 3)
	return mayBeSecret || secretKey().MatchString(s) || hexKey().MatchString(s) || verifierKey().MatchString(s) || sshKey().MatchString(s)
}

func parsePublic(s string) ([]Public, error) {
	if len(s) > maxText {
		return nil, errTooLong
	}
	if secretKey().MatchString(s) {
		return nil, errPrivate
	}
	var keys []Public
	for rest := skipSpace(s); rest != ""; {
		found, after, err := cutPublic(rest)
		for i := 0; err == nil && i < len(found); i++ {
			err = sig.CheckKey(found[i].Key)
		}
		if err != nil && strings.Contains(strings.TrimSpace(s), "\n") {
			err = fmt.Errorf("line %d: %w", 1+strings.Count(s[:len(s)-len(rest)], "\n"), err)
		}
		if err != nil {
			return nil, err
		}
		keys, rest = append(keys, found...), skipSpace(after)
	}
	if len(keys) == 0 {
		return nil, errors.New("no public key found: expected " + publicFormats)
	}
	return keys, nil
}

// skipSpace also skips the byte order marks that joining two files leaves inside.
func skipSpace(s string) string {
	return strings.TrimLeftFunc(s, func(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' })
}

// cutPublic reads the block, JSON value or line at the start of s, and returns what follows it.
func cutPublic(s string) (keys []Public, rest string, err error) {
	if jsonObject().MatchString(s) {
		return cutJWK(s)
	}
	if strings.HasPrefix(s, "-----BEGIN") {
		block := pemBlock().FindStringSubmatch(s)
		if block == nil || !strings.HasPrefix(s, block[0]) {
			return nil, "", errors.New("the PEM block's BEGIN line is damaged or cut short")
		}
		key, err := parsePublicPEM(block)
		return []Public{key}, s[len(block[0]):], err
	}
	line := s
	if end := strings.IndexAny(s, "\r\n"); end >= 0 {
		line, rest = s[:end], s[end:]
	}
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") && !verifierKey().MatchString(line) {
		return nil, rest, nil
	}
	key, err := parsePublicLine(line)
	return []Public{key}, rest, err
}

func parsePublicLine(line string) (Public, error) {
	if match := verifierKey().FindStringSubmatch(line); match != nil {
		return parseVerifierKey(match[1], match[2], match[3])
	}
	if match := hexKey().FindStringSubmatch(line); match != nil {
		return parseHex(match[1])
	}
	if sshKey().MatchString(line) {
		return parseAuthorizedKey(line)
	}
	return Public{}, errFormat
}

func parseVerifierKey(name, id, encoded string) (Public, error) {
	const typeEd25519 = 1
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) < 1+ed25519.PublicKeySize {
		return Public{}, errors.New("the verifier key is damaged or cut short")
	}
	if raw[0] != typeEd25519 {
		return Public{}, fmt.Errorf("the verifier key is of type 0x%02x, but a log's key is of type 0x01 (Ed25519)", raw[0])
	}
	key := Public{Name: name, Key: raw[1:]}
	if !strings.HasPrefix(key.String(), name+"+"+strings.ToLower(id)+"+") {
		return Public{}, errors.New("the verifier key's id does not match its name and key: one of the three was changed")
	}
	return key, nil
}

func parseHex(digits string) (Public, error) {
	const want = 2 * ed25519.PublicKeySize
	if len(digits) < want {
		return Public{}, fmt.Errorf("the key is cut short: it has %d of %d hex digits", len(digits), want)
	}
	if len(digits) > want {
		return Public{}, fmt.Errorf("a public key has %d hex digits, and this has %d (a private key has %d)", want, len(digits), 2*want)
	}
	key, err := hex.DecodeString(digits)
	return Public{Key: key}, err
}

func parseAuthorizedKey(line string) (Public, error) {
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return Public{}, errors.New("the OpenSSH public key is damaged or cut short")
	}
	if parsed.Type() != ssh.KeyAlgoED25519 {
		return Public{}, notEd25519(sshAlgorithm(parsed))
	}
	return Public{Key: parsed.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey)}, nil
}

func parsePublicPEM(match []string) (Public, error) {
	block, err := decodePEM(match)
	if err != nil {
		return Public{}, err
	}
	if block.Type != "PUBLIC KEY" {
		return Public{}, fmt.Errorf("the PEM block is labelled %s, where an Ed25519 PUBLIC KEY is wanted", block.Type)
	}
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return Public{}, unreadable("PEM", err)
	}
	key, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return Public{}, notEd25519(algorithm(parsed))
	}
	return Public{Key: key}, nil
}
