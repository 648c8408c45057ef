package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/outfile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:      "backup",
		Usage:     "write the receipts and their bodies to one file",
		UsageText: "counterfoil backup FILE [--with-key] [--final]",
		Description: `Claims go on meanwhile. FILE is new or an earlier backup, which is replaced
whole or not at all. Only you can read it, and it is not encrypted. Without
--with-key, keep the key elsewhere: a restore needs the one that is current now.

--final first seals the log for good, for a planned move. Restoring that
backup sets no hold, so restore it once only.

Examples:
  counterfoil backup /mnt/safe/payments.backup
  counterfoil backup --final --with-key move.backup`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "with-key", Usage: "include the private key"},
			&cli.BoolFlag{Name: "final", Usage: "seal the log: it takes nothing more"},
		},
		Action: backupAction,
	}
}

func backupAction(c *cli.Context) error {
	place, err := logDir(c)
	if err = cmp.Or(operands(c, "FILE"), err); err != nil {
		return err
	}
	if scheme := store.Scheme(place); scheme == "http" || scheme == "https" { // checked now, before --final seals the log
		return errors.New("a backup needs the log's folder or database, not the URL of its service")
	}
	path := c.Args().First()
	if path == "-" {
		return errors.New("a backup is not written to stdout; name a file")
	}
	var receipts int64
	err = writeOutput(c, path, outfile.NewBackup, func(w io.Writer) error {
		return withLog(c, func(log *chain.Log) error {
			key, err := keyForBackup(c, place)
			if err == nil && c.Bool("final") {
				err = seal(c, log)
			}
			if err == nil {
				receipts, err = (*engine.Log)(log).Backup(c.Context, w, key)
			}
			return err
		})
	})
	if err == nil {
		tell(c, "backed up %d receipts to %s", receipts, path)
	}
	return err
}

func keyForBackup(c *cli.Context, place string) ([]byte, error) {
	switch {
	case !c.Bool("with-key"):
		return nil, nil
	case c.String("signer") == "" && store.Scheme(place) != "":
		return nil, errors.New("--with-key: name the key with --signer (by default it is under counterfoil/keys in your state folder)")
	}
	key, err := text.ReadFile(cmp.Or(c.String("signer"), filepath.Join(place, "key.pem")), maxSmallFile)
	if err != nil || len(key) == 0 {
		return nil, fmt.Errorf("--with-key: %w", cmp.Or(err, errors.New("the key file cannot be read again")))
	}
	return key, nil
}

func seal(c *cli.Context, log *chain.Log) error {
	_, err := log.Append(c.Context, receipt.Receipt{Kind: receipt.KindControl, Control: "seal", Actor: person(c)})
	if err != nil && !errors.Is(err, &receipt.Error{Code: "sealed"}) {
		return err
	}
	tell(c, "the log is sealed, and takes nothing more")
	return nil
}
