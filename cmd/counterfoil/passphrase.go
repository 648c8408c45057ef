package main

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

var keyPassphrase []byte

// takePassphrase moves the passphrase out of the environment, so that no
// command that we start inherits it.
func takePassphrase() {
	keyPassphrase = []byte(os.Getenv(passphraseVariable))
	_ = os.Unsetenv(passphraseVariable)
}

// privateKey loads the key file that a flag names.
func privateKey(c *cli.Context, flag string) (key crypto.Signer, err error) {
	err = withPassphrase(c, func(passphrase []byte) (err error) {
		key, err = keys.Load(c.String(flag), passphrase)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return key, nil
}

// withPassphrase calls unlock, and again with what the user types if the key
// needs a passphrase and none was given.
func withPassphrase(c *cli.Context, unlock func(passphrase []byte) error) error {
	err := unlock(keyPassphrase)
	if !errors.Is(err, keys.ErrPassphrase) {
		return err
	}
	if len(keyPassphrase) > 0 {
		return fmt.Errorf("%w; check %s", err, passphraseVariable)
	}
	stdin := int(os.Stdin.Fd())
	if !term.IsTerminal(stdin) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return fmt.Errorf("%w; set %s", err, passphraseVariable)
	}
	_, _ = fmt.Fprint(c.App.ErrWriter, "Passphrase for the key: ")
	keyPassphrase, err = term.ReadPassword(stdin)
	_, _ = fmt.Fprintln(c.App.ErrWriter)
	if err != nil {
		return fmt.Errorf("cannot read the passphrase: %w", err)
	}
	return unlock(keyPassphrase)
}
