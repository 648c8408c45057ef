package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
)

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name:      "restore",
		Usage:     "make a log at --log from a backup or an export",
		UsageText: "counterfoil restore FILE [--key FILE] [--catch-up FILE] [FLAGS]",
		Description: `Verifies FILE, and makes the log whole or not at all. It never overwrites one.
Stop the old log first: two that go on are a fork.

The log has forgotten what came after FILE, so it is on hold: a claim for
anything not known to have succeeded is UNKNOWN until the provider has been
asked, or you run 'counterfoil lift'. A backup made with --final sets no hold.

With --new-key, for a lost key, FILE may also be the old log's folder or URL.
That makes another log, which knows the old one's actions but not its mandates.

Examples:
  counterfoil restore night.backup --key key.pem --catch-up noon.jsonl
  counterfoil restore night.backup --key key.pem --lost auditor.checkpoint
  counterfoil restore --new-key /srv/old --log /srv/new`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "the log's private key `FILE`, to copy into its folder"},
			&cli.StringFlag{Name: "catch-up", Usage: "a later export or backup `FILE` that extends it"},
			&cli.StringFlag{Name: "lost", Usage: "go on as a successor: this checkpoint `FILE` is lost"},
			&cli.StringFlag{Name: "name", Usage: "the new `NAME`, with --lost or --new-key"},
			&cli.StringFlag{Name: "reason", Usage: "why, in free `TEXT`"},
			&cli.BoolFlag{Name: "hold", Usage: "hold even a final backup, as it was used before"},
			&cli.BoolFlag{Name: "new-key", Usage: "the key is lost: carry the actions to a new log"},
			databaseFlag(),
		},
		Action: restoreAction,
	}
}

func restoreAction(c *cli.Context) error {
	if err := cmp.Or(operands(c, "FILE"), notEmpty(c, "key", "catch-up", "lost", "name", "database")); err != nil {
		return err
	}
	switch {
	case c.IsSet("key") && c.String("signer") != "":
		return shell.Usage(c, "give --key (copied into the log) or --signer (kept outside it), not both")
	case store.Scheme(c.Args().First()) != "" && !c.Bool("new-key"): // not echoed, as it may hold a password
		return shell.Usage(c, "FILE is a URL; give a backup or an export, or for a log whose key is lost, --new-key")
	case c.IsSet("name") && !c.IsSet("lost") && !c.Bool("new-key"):
		return shell.Usage(c, "--name goes with --lost or --new-key")
	case c.Bool("new-key") && (c.IsSet("lost") || c.IsSet("catch-up") || c.IsSet("reason")):
		return shell.Usage(c, "--new-key takes no --lost, --catch-up or --reason; give it the newest file")
	}
	place, opts, err := logOptions(c)
	if err != nil {
		return err
	}
	opts.Name, opts.KeyFile, opts.Actor = c.String("name"), c.String("key"), person(c)
	opts.Database = c.String("database")
	var made engine.Rebuilt
	err = shell.WithPassphrase(c, func(passphrase []byte) (err error) {
		if opts.Passphrase = passphrase; c.Bool("new-key") {
			made, err = engine.CarryOver(c.Context, place, opts, c.Args().First())
		} else {
			made, err = restoreFiles(c, place, opts)
		}
		return err
	})
	if errors.Is(err, store.ErrExists) && c.IsSet("database") {
		return fmt.Errorf("%w; it is unchanged. Seal it with 'counterfoil backup --final', or a node that has its folder would go on with it. "+
			"Then give the restored log another name there, by ending --database with ?log=NAME", err)
	} else if errors.Is(err, store.ErrExists) && store.Scheme(place) != "" {
		return fmt.Errorf("%w; it is unchanged. Give --log an empty database", err)
	} else if errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w; it is unchanged. Move it aside, or give another --log", err)
	} else if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	tellRebuilt(c, "restored", made)
	switch {
	case c.Bool("new-key"):
		tell(c, "this is a new log: issue its mandates and tokens again, and give auditors what 'counterfoil key' prints")
	case made.HeldSince.IsZero():
		tell(c, "the backup was final, so there is no hold; if it has been restored before, discard this log and use --hold")
	}
	return nil
}

func restoreFiles(c *cli.Context, place string, opts engine.Options) (made engine.Rebuilt, err error) {
	from := engine.Restoration{Hold: c.Bool("hold"), Reason: c.String("reason")}
	if c.IsSet("lost") {
		if from.Lost, err = text.ReadFile(c.String("lost"), maxSmallFile); err != nil {
			return made, fmt.Errorf("--lost: %w", err)
		}
	}
	backup, err := shell.Open(c.Args().First())
	if err != nil {
		return made, err
	}
	defer func() { _ = backup.Close() }()
	if from.Backup = backup; c.IsSet("catch-up") {
		later, err := shell.Open(c.String("catch-up"))
		if err != nil {
			return made, fmt.Errorf("--catch-up: %w", err)
		}
		defer func() { _ = later.Close() }()
		from.CatchUp = later
	}
	return engine.Restore(c.Context, place, opts, from)
}

func tellRebuilt(c *cli.Context, verb string, made engine.Rebuilt) {
	tell(c, "%s a log of %d receipts", verb, made.Receipts)
	if made.DigestOnly > 0 {
		tell(c, "results of which it has only the digest (a retry is still SKIP): %d", made.DigestOnly)
	}
	for _, ref := range made.LeftOut {
		tell(c, "warning: action %s could not be carried over; look into it before you lift the hold", ref)
	}
	if !made.HeldSince.IsZero() {
		tell(c, "it is on hold, as it may have forgotten what happened since %s; see 'counterfoil lift --help'", when(made.HeldSince))
	}
}
