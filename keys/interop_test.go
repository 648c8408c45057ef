package keys_test

import (
	"crypto/ed25519"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/keys"
)

// run runs a command whose words hold no spaces; a pair of single quotes is the empty word.
func run(t *testing.T, command string) string {
	t.Helper()
	words := strings.Split(strings.ReplaceAll(command, "''", ""), " ")
	if _, err := exec.LookPath(words[0]); err != nil {
		t.Skipf("%s is not installed", words[0])
	}
	// macOS has LibreSSL under this name, which makes no Ed25519 keys.
	if words[0] == "openssl" && words[1] != "version" && !strings.HasPrefix(run(t, "openssl version"), "OpenSSL") {
		t.Skip("openssl is not OpenSSL")
	}
	out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

func TestKeysOfOtherPrograms(t *testing.T) {
	const (
		generate = "openssl genpkey -algorithm ed25519 -out plain;openssl pkey -in plain -pubout -out key.pub;"
		encrypt  = generate + "openssl pkcs8 -topk8 -in plain -out key -passout pass:sésame "
	)
	for name, c := range map[string]struct{ commands, passphrase string }{
		"openssl":              {generate + "openssl pkey -in plain -out key", ""},
		"openssl with text":    {generate + "openssl pkey -in plain -text -out key", ""},
		"openssl AES":          {encrypt + "-v2 aes-256-cbc", "sésame"},
		"openssl 3DES":         {encrypt + "-v2 des3", "sésame"},
		"openssl scrypt":       {encrypt + "-scrypt", "sésame"},
		"ssh-keygen":           {"ssh-keygen -t ed25519 -f key -N ''", ""},
		"ssh-keygen encrypted": {"ssh-keygen -t ed25519 -f key -a 1 -N sésame", "sésame"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for command := range strings.SplitSeq(c.commands, ";") {
				run(t, command)
			}
			key := must(keys.Load("key", []byte(c.passphrase))).(ed25519.PrivateKey)
			if !must(keys.LoadPublic("key.pub"))[0].Key.Equal(key.Public()) {
				t.Error("the private and the public key differ")
			}
			if c.passphrase == "" {
				return
			}
			for passphrase, cause := range map[string]string{"": "none was given", "guess": "wrong"} {
				_, err := keys.Load("key", []byte(passphrase))
				wantError(t, err, cause)
				if !errors.Is(err, keys.ErrPassphrase) {
					t.Errorf("%v is not ErrPassphrase", err)
				}
			}
		})
	}
}

func TestOtherAlgorithmsAreNamed(t *testing.T) {
	const export = " -out key;openssl pkey -in key -pubout -out key.pub"
	for _, c := range [][2]string{
		{"openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:1024" + export, "RSA"},
		{"openssl genpkey -algorithm X25519" + export, "X25519"},
		{"openssl genpkey -algorithm ed448" + export, "only Ed25519"},
		{"openssl ecparam -genkey -name prime256v1" + export, "is EC"},
		{"ssh-keygen -t rsa -b 1024 -f key -N ''", "RSA"},
		{"ssh-keygen -t rsa -b 1024 -f key -m PEM -N sesame", "RSA"},
		{"ssh-keygen -t ecdsa -f key -a 1 -N sesame", "ECDSA"},
	} {
		t.Chdir(t.TempDir())
		for command := range strings.SplitSeq(c[0], ";") {
			run(t, command)
		}
		_, err := keys.Load("key", nil)
		wantError(t, err, c[1])
		_, err = keys.LoadPublic("key.pub")
		wantError(t, err, c[1])
	}
}

func TestOpenSSLReadsOurKey(t *testing.T) {
	t.Chdir(strings.TrimSuffix(file(t, privatePEM), "key"))
	if got := run(t, "openssl pkey -in key -pubout"); strings.ReplaceAll(got, "\r", "") != publicPEM {
		t.Errorf("got %s, want %s", got, publicPEM)
	}
}
