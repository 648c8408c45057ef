package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/keys"
)

func keyCommand() *cli.Command {
	return &cli.Command{
		Name:      "key",
		Usage:     "print the log's public key",
		UsageText: "counterfoil key\ncounterfoil key rotate [FLAGS]",
		Description: `Prints the log's first public key as one C2SP verifier-key line. It is all
that an auditor needs. Hand it over by another route than the export.

Example:
  counterfoil key > log.pub`,
		Action:      taking(keyAction),
		Subcommands: []*cli.Command{keyRotateCommand()},
	}
}

func keyAction(c *cli.Context) error {
	return report(c, func(log *chain.Log, w io.Writer) error {
		key, err := log.Key(c.Context)
		if err == nil {
			_, err = fmt.Fprintln(w, key)
		}
		return err
	})
}

func keyRotateCommand() *cli.Command {
	return &cli.Command{
		Name:      "rotate",
		Usage:     "hand the log to a new key, and print its public half",
		UsageText: "counterfoil key rotate [--key FILE | --next-signer FILE]",
		Description: `Appends a receipt that the old key and the new one both sign. Auditors keep
the first key, from which trust flows forward. No retired key comes back.

The new key is made here, or is a copy of --key, and replaces the old one in
the log's folder. If you keep the key elsewhere (--signer), give the new
one as --next-signer, and as --signer from then on. After a crash one of
the two is current: keep both until the log has worked with the new one.

Examples:
  counterfoil key rotate
  counterfoil key rotate --signer old.pem --next-signer new.pem`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "a private key `FILE` to copy into the log's folder"},
			&cli.StringFlag{Name: "next-signer", Usage: "a private key `FILE` that stays where it is"},
		},
		Action: rotateAction,
	}
}

func rotateAction(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "key", "next-signer")); err != nil {
		return err
	}
	inside, outside := c.String("key"), c.String("next-signer")
	switch {
	case inside != "" && outside != "":
		return shell.Usage(c, "give --key (copied into the log) or --next-signer (kept outside it), not both")
	case c.String("signer") != "" && inside == "" && outside == "":
		return shell.Usage(c, "this log's key is kept outside its folder; give the new one with --next-signer, or with --key to keep it inside")
	}
	next := &chain.Options{KeyFile: inside}
	if path := cmp.Or(inside, outside); path != "" {
		// Any passphrase is asked for now, before others have to wait for the log.
		err := shell.WithPassphrase(c, func(passphrase []byte) (err error) {
			next.Passphrase = passphrase
			next.Signer, err = keys.Load(path, passphrase)
			return err
		})
		if err != nil {
			return fmt.Errorf("the new key: %w", err)
		}
	}
	if inside != "" {
		next.Signer = nil
	}
	return report(c, func(log *chain.Log, w io.Writer) error {
		key, err := log.Rotate(c.Context, next)
		if err != nil {
			return err
		}
		if place, _ := logDir(c); outside == "" && c.String("signer") == "" && store.Scheme(place) != "" {
			tell(c, "the old key is kept beside the new one, as replaced-by-%x.pem; delete it unless a copy of this database still uses it", key.Key[:8])
		}
		switch {
		case outside != "":
			tell(c, "from now on, give %s as --signer", outside)
		case c.String("signer") != "":
			tell(c, "the key is now in the log's folder; stop giving --signer or COUNTERFOIL_SIGNER")
		case inside == "" && shell.HasPassphrase():
			tell(c, "warning: the new key has no passphrase; to keep one, rotate to an encrypted --key")
		}
		tell(c, "the log is signed by this key; auditors go on using the first, which 'counterfoil key' prints")
		_, err = fmt.Fprintln(w, key)
		return err
	})
}
