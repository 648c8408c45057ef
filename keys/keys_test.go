package keys_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"
	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil/counterfoil/keys"
)

var (
	private = ed25519.NewKeyFromSeed([]byte("a seed for tests, and no secret."))
	public  = private.Public().(ed25519.PublicKey)

	privatePEM = string(must(keys.Marshal(private)))
	privateSSH = string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))
	publicPEM  = armor("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(public)))
	publicSSH  = string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public))))
	publicHex  = hex.EncodeToString(public)
	publicNote = must(note.NewEd25519VerifierKey("example.com/log", public))
	publicJWK  = fmt.Sprintf("{\n\"kty\": \"OKP\",\n\"crv\": \"Ed25519\",\n\"kid\": \"k1\",\n\"x\": %q\n}", base64.RawURLEncoding.EncodeToString(public))
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func armor(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// saved returns s as editors, shells and web pages leave it.
func saved(s string) map[string]string {
	var little, big []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		little, big = binary.LittleEndian.AppendUint16(little, unit), binary.BigEndian.AppendUint16(big, unit)
	}
	return map[string]string{
		"clean":            s,
		"CRLF":             strings.ReplaceAll(s+"\n", "\n", "\r\n"),
		"CR":               strings.ReplaceAll(s+"\n", "\n", "\r"),
		"BOM":              "\ufeff" + s,
		"UTF-16LE":         string(little),
		"UTF-16BE no mark": string(big[2:]),
		"indented":         "\n\t" + strings.ReplaceAll(s, "\n", " \n\n    "),
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func TestPrivateKeysAsSaved(t *testing.T) {
	for _, s := range []string{privatePEM, privateSSH, publicPEM + privatePEM, strings.ReplaceAll(privatePEM, "\n", " ")} {
		for how, content := range saved(s) {
			if key, err := keys.Load(file(t, content), nil); err != nil || !private.Equal(key) {
				t.Errorf("%.30q, %s: another key, or %v", s, how, err)
			}
			if key, err := keys.Parse([]byte(content), []byte("not needed")); err != nil || !private.Equal(key) {
				t.Errorf("%.30q, %s: another key, or %v", s, how, err)
			}
		}
	}
}

func TestBadPrivateKeys(t *testing.T) {
	spliced := ed25519.PrivateKey(slices.Concat(make([]byte, 32), public))
	for _, c := range [][2]string{
		{"", "no private key"},
		{publicHex, "no private key"},
		{publicPEM, "this is a public key"},
		{publicSSH, "this is a public key"},
		{privatePEM + privateSSH, "more than one"},
		{privatePEM[:60], "cut short"},
		{armor("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private))[:30]), "cut short"},
		{armor("ENCRYPTED PRIVATE KEY", []byte("junk")), "damaged"},
		{string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(spliced, "")))), "damaged"},
		{strings.Repeat("\n", 1<<20) + privatePEM, "limit of 1 MiB"},
	} {
		_, err := keys.Parse([]byte(c[0]), []byte("passphrase"))
		wantError(t, err, c[1])
	}
	_, err := keys.Marshal(private[:32])
	wantError(t, err, "has 32")
}

func TestCiphertextThatDoesNotFillItsBlocks(t *testing.T) {
	der := must(pkcs8.MarshalPrivateKey(private, []byte("passphrase"), nil))
	// Drop the last of the 64 encrypted bytes, and mend the two lengths that count it.
	der[2]--
	der[len(der)-65]--
	_, err := keys.Parse([]byte(armor("ENCRYPTED PRIVATE KEY", der[:len(der)-1])), []byte("passphrase"))
	wantError(t, err, "key is damaged")
}

func TestPublicKeysAsSaved(t *testing.T) {
	set := `{"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}, {"kty": "OKP", "crv": "X25519"}, ` + publicJWK + `]}`
	all := strings.Join([]string{"# keys", publicNote, publicPEM, publicJWK, "\ufeff" + publicSSH, publicHex}, "\n")
	for s, names := range map[string][]string{
		publicNote: {"example.com/log"}, publicPEM: {""}, publicSSH: {""}, publicJWK: {"k1"}, set: {"k1"},
		publicHex: {""}, "0X" + strings.ToUpper(publicHex): {""},
		"restrict " + strings.TrimSpace(publicSSH) + " a comment": {""},
		all: {"example.com/log", "", "k1", "", ""},
	} {
		args := map[string]string{"literal": s}
		for how, content := range saved(s) {
			args[how] = file(t, content)
		}
		for how, arg := range args {
			got, err := keys.LoadPublic(arg)
			if err != nil || !slices.EqualFunc(got, names, func(p keys.Public, name string) bool { return p.Name == name && p.Key.Equal(public) }) {
				t.Errorf("%.30q, %s: got %v, %v", s, how, got, err)
			}
		}
	}
}

func TestBadPublicKeys(t *testing.T) {
	cosigner := "witness+00000000+" + base64.StdEncoding.EncodeToString(append([]byte{4}, public...))
	for _, c := range [][2]string{
		{"", "no public key"},
		{publicHex[:63], "cut short"},
		{publicNote[:len(publicNote)-4], "cut short"},
		{publicPEM[:70], "cut short"},
		{publicPEM[:15], "cut short"},
		{publicSSH[:50], "cut short"},
		{publicJWK[:50], "cut short"},
		{"x" + publicNote, "id does not match"},
		{cosigner, "type 0x04"},
		{"01" + strings.Repeat("0", 62), "small order"},
		{"02" + strings.Repeat("0", 62), "not a point"},
		{`{"kty":"RSA"}`, "RSA"},
		{`{"kty":"OKP","crv":"Ed25519","x":"AAAA"}`, "has 3"},
		{`{"keys":[{"kty":"RSA"}]}`, "no Ed25519 key"},
		{`{"receipt":{}}`, "not a JWK"},
		{armor("CERTIFICATE", public), "CERTIFICATE"},
		{publicNote + "\n\nnonsense\n", "line 3: not a public key"},
		{strings.Repeat("\n", 1<<20) + publicHex, "limit of 1 MiB"},
	} {
		for _, arg := range []string{c[0], file(t, c[0])} {
			_, err := keys.LoadPublic(arg)
			wantError(t, err, c[1])
		}
	}
}

func TestMissingFile(t *testing.T) {
	_, publicErr := keys.LoadPublic("missing/log.pub")
	_, privateErr := keys.Load("missing/log.pem", nil)
	for _, err := range []error{publicErr, privateErr} {
		wantError(t, err, "missing/log.")
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v is not fs.ErrNotExist", err)
		}
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	noteKey, _, err := note.GenerateKey(bytes.NewReader(private.Seed()), "log")
	if err != nil {
		t.Fatal(err)
	}
	seed := base64.RawURLEncoding.EncodeToString(private.Seed())
	jwk := strings.Replace(publicJWK, "{", `{"d":"`+seed+`",`, 1)
	for secret, cause := range map[string]string{
		privatePEM: "private key", privateSSH: "private key", noteKey: "private key", jwk: "private key",
		`{"keys":[` + jwk + `]}`: "private key", hex.EncodeToString(private): "private key",
		seed: "not a public key", strings.Split(privatePEM, "\n")[1]: "not a public key",
	} {
		_, asLiteral := keys.LoadPublic(secret)
		_, asFile := keys.LoadPublic(file(t, secret))
		_, asPath := keys.Load(secret, nil)
		wantError(t, asLiteral, cause)
		wantError(t, asFile, cause)
		wantError(t, asPath, "looks like a key")
		messages := fmt.Sprint(asLiteral, asFile, asPath)
		for i := range len(secret) - 16 {
			if strings.Contains(messages, secret[i:i+16]) {
				t.Errorf("a secret is quoted in %s", messages)
				break
			}
		}
	}
}

func TestAFileCannotStandInForALiteral(t *testing.T) {
	t.Chdir(t.TempDir())
	other := must(keys.Generate()).Public().(ed25519.PublicKey)
	if err := os.WriteFile(publicHex, []byte(hex.EncodeToString(other)), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := must(keys.LoadPublic(publicHex)); !got[0].Key.Equal(public) {
		t.Errorf("got %v, want the key that was typed", got)
	}
}

func TestStringLoadsAgain(t *testing.T) {
	for name, kept := range map[string]bool{
		"log": true, "журнал": true, "#1": true, "{log}": true, "ssh-ed25519": true,
		"": false, "a b": false, "a+b": false, "\x1b[2J": false, "\xff": false,
	} {
		got, err := keys.LoadPublic(keys.Public{Name: name, Key: public}.String())
		if !kept {
			name = ""
		}
		if err != nil || got[0].Name != name || !got[0].Key.Equal(public) {
			t.Errorf("%q: got %v, %v", name, got, err)
		}
	}
}
