package shell

import (
	"crypto"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/counterfoil/counterfoil/keys"
)

const passphraseVariable = "COUNTERFOIL_PASSPHRASE"

var passphrase []byte

// takePassphrase moves the passphrase out of the environment, so that no
// command that we start inherits it.
func takePassphrase() {
	passphrase = []byte(os.Getenv(passphraseVariable))
	_ = os.Unsetenv(passphraseVariable)
}

// HasPassphrase reports whether the user has given one.
func HasPassphrase() bool { return len(passphrase) > 0 }

// WithPassphrase calls unlock, and again with what the user types if the key
// needs a passphrase and none was given.
func WithPassphrase(c *cli.Context, unlock func(passphrase []byte) error) error {
	err := unlock(passphrase)
	if !errors.Is(err, keys.ErrPassphrase) {
		return err
	}
	if HasPassphrase() {
		return fmt.Errorf("%w; check %s", err, passphraseVariable)
	}
	stdin := int(os.Stdin.Fd())
	if !term.IsTerminal(stdin) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return fmt.Errorf("%w; set %s", err, passphraseVariable)
	}
	_, _ = fmt.Fprint(c.App.ErrWriter, "Passphrase for the key: ")
	passphrase, err = term.ReadPassword(stdin)
	_, _ = fmt.Fprintln(c.App.ErrWriter)
	if err != nil {
		return fmt.Errorf("cannot read the passphrase: %w", err)
	}
	return unlock(passphrase)
}

// PrivateKey loads the key file that a flag names.
func PrivateKey(c *cli.Context, flag string) (key crypto.Signer, err error) {
	err = WithPassphrase(c, func(passphrase []byte) (err error) {
		key, err = keys.Load(c.String(flag), passphrase)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return key, nil
}

// PublicKeys loads the keys, or files of keys, that a repeated flag gives.
func PublicKeys(c *cli.Context, flag string) (all []keys.Public, err error) {
	for _, arg := range c.StringSlice(flag) {
		loaded, err := keys.LoadPublic(arg)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		all = append(all, loaded...)
	}
	return all, nil
}
