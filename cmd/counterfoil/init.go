package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
	"github.com/counterfoil/counterfoil/internal/text"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "make a log, and print its public key",
		UsageText: "counterfoil init [--key FILE] [--watch | --from LOG] [FLAGS]",
		Description: `Makes a log in a new or empty folder: --log, COUNTERFOIL_LOG, or one in your
state folder. No other command makes one, because an empty log would allow
every action again. Keep it on a disk that lasts.

The private key is new, or a copy of --key. To keep it out of the log's
folder, give --signer instead, now and to every later command. An encrypted
key takes its passphrase from COUNTERFOIL_PASSPHRASE or the terminal.

--watch makes a trial log, for good: it lets every claim proceed, and records
what it would have stopped. To go on to a real log, make that with --from, which
seals the trial log and takes over its actions, mandates and tokens.

With --database, the receipts go to a PostgreSQL database that many logs share.
The folder keeps the key and the tokens, and stands for the log in --log.

Examples:
  counterfoil init > log.pub
  counterfoil init --log /srv/payments --name example.com/pay --key id_ed25519`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the `NAME` of the log and its key", DefaultText: "random"},
			&cli.StringFlag{Name: "key", Usage: "an Ed25519 private key, as a PKCS#8 or OpenSSH `FILE`"},
			&cli.BoolFlag{Name: "watch", Usage: "make a trial log, which enforces nothing"},
			&cli.StringFlag{Name: "from", Usage: "take over from the trial `LOG`"},
			databaseFlag(),
		},
		Action: initAction,
	}
}

func databaseFlag() cli.Flag {
	return &cli.StringFlag{Name: "database", Usage: "keep the receipts at this postgres:// `URL`"}
}

func initAction(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "name", "key", "from", "database")); err != nil {
		return err
	}
	if c.IsSet("key") && c.String("signer") != "" {
		return shell.Usage(c, "give --key (copied into the log) or --signer (kept outside it), not both")
	}
	if c.Bool("watch") && c.IsSet("from") {
		return shell.Usage(c, "--from makes a real log, so it cannot go with --watch")
	}
	dir, opts, err := logOptions(c)
	if err != nil {
		return err
	}
	if err := checkTenantName(c, dir); err != nil {
		return err
	}
	opts.Name, opts.KeyFile, opts.Watch = c.String("name"), c.String("key"), c.Bool("watch")
	opts.Database = c.String("database")
	var log *engine.Log
	err = shell.WithPassphrase(c, func(passphrase []byte) (err error) {
		if opts.Passphrase = passphrase; c.IsSet("from") {
			log, err = takeOver(c, dir, opts)
		} else {
			log, err = engine.Create(c.Context, dir, opts)
		}
		return err
	})
	if errors.Is(err, store.ErrExists) && c.IsSet("database") {
		return fmt.Errorf("%w; it is unchanged. To serve it from another machine, copy its folder there", err)
	} else if errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w; it is unchanged, and 'counterfoil key' prints its key", err)
	} else if err != nil {
		return err
	}
	key, err := log.Key(c.Context)
	if closeLog(c, (*chain.Log)(log)); err != nil {
		return err
	}
	if opts.Watch {
		tell(c, "made a trial log in %s, which stops nothing; 'counterfoil status' shows what it would have", shownPlace(dir))
	} else {
		tell(c, "made a log in %s; auditors need its public key", shownPlace(dir))
	}
	_, err = fmt.Fprintln(c.App.Writer, key)
	return err
}

// checkTenantName refuses to make, among many logs, one that serve would refuse.
func checkTenantName(c *cli.Context, dir string) error {
	record := service.RecordOf(dir)
	name := filepath.Base(record)
	if entries, _ := os.ReadDir(dir); store.Scheme(dir) != "" || record == "" || len(entries) > 0 || strings.HasPrefix(name, ".") {
		return nil
	}
	if _, err := os.Stat(record); err == nil && (!c.IsSet("from") || !service.WasTrial(record)) {
		return fmt.Errorf("a log was served as %q, and a new one would allow its payments again; put that log back, or use 'counterfoil restore'. "+
			"If the name now belongs to a new tenant, remove %s", name, record)
	}
	return store.CheckName(name)
}

// takeOver makes a real log from the trial log that --from names, and opens it.
func takeOver(c *cli.Context, place string, opts engine.Options) (*engine.Log, error) {
	from := c.String("from")
	trial, err := engine.Open(c.Context, from, engine.Options{Signer: opts.Signer, Passphrase: opts.Passphrase, Token: opts.Token, Actor: person(c)})
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	defer closeLog(c, (*chain.Log)(trial))
	opts.Actor = person(c)
	made, err := engine.Adopt(c.Context, place, opts, trial)
	if err != nil {
		return nil, err
	}
	tell(c, "the trial log is sealed, and answers no more claims; point every caller at the new log")
	tell(c, "budgets go on from what the trial left of them, but the present period's starts afresh")
	if !made.HeldSince.IsZero() {
		tell(c, "warning: the new log is on hold. The trial log was sealed already, at %s, so another log may have taken over and paid since. "+
			"If one did, use that; if not, see 'counterfoil lift --help'", when(made.HeldSince))
	}
	for _, id := range made.UsedUp {
		tell(c, "warning: mandate %s has nothing left, and denies every claim until you issue another", text.Safe(id))
	}
	for _, ref := range made.LeftOut {
		tell(c, "warning: action %s was not copied: it shares its id with another, or reverses one that failed. A retry of it is refused for that reason", ref)
	}
	if store.Scheme(from) == "" && store.Scheme(place) == "" {
		if tokens, err := os.ReadFile(filepath.Join(from, token.FileName)); err == nil {
			if err := atomicfile.Write(filepath.Join(place, token.FileName), tokens); err != nil {
				tell(c, "warning: the tokens were not copied: %v", err)
			}
		}
	}
	opts.KeyFile = "" // the new log has its copy
	return engine.Open(c.Context, place, opts)
}
