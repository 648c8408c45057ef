package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "make a log, and print its public key",
		UsageText: "counterfoil init [--log DIR] [--name NAME] [--key FILE]",
		Description: `Makes a log in a new or empty folder: --log, COUNTERFOIL_LOG, or one in your
state folder. No other command makes one, because an empty log would allow
every action again. Keep it on a disk that lasts.

The private key is new, or a copy of --key. To keep it out of the log's
folder, give --signer instead, now and to every later command. An encrypted
key takes its passphrase from COUNTERFOIL_PASSPHRASE or the terminal.

Examples:
  counterfoil init > log.pub
  counterfoil init --log /srv/payments --name example.com/pay --key id_ed25519`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the `NAME` of the log and its key", DefaultText: "random"},
			&cli.StringFlag{Name: "key", Usage: "an Ed25519 private key, as a PKCS#8 or OpenSSH `FILE`"},
		},
		Action: initAction,
	}
}

func initAction(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "name", "key")); err != nil {
		return err
	}
	if c.IsSet("key") && c.String("signer") != "" {
		return shell.Usage(c, "give --key (copied into the log) or --signer (kept outside it), not both")
	}
	dir, opts, err := logOptions(c)
	if err != nil {
		return err
	}
	opts.Name, opts.KeyFile = c.String("name"), c.String("key")
	var log *engine.Log
	err = shell.WithPassphrase(c, func(passphrase []byte) (err error) {
		opts.Passphrase = passphrase
		log, err = engine.Create(c.Context, dir, opts)
		return err
	})
	if errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w; it is unchanged, and 'counterfoil key' prints its key", err)
	} else if err != nil {
		return err
	}
	key, err := log.Key(c.Context)
	if closeLog(c, (*chain.Log)(log)); err != nil {
		return err
	}
	tell(c, "made a log in %s; auditors need its public key", shownPlace(dir))
	_, err = fmt.Fprintln(c.App.Writer, key)
	return err
}
