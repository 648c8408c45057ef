package main

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres" // for --log postgres://
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/text"
)

func logFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "log", EnvVars: []string{"COUNTERFOIL_LOG"}, Usage: "the log's `DIR`, or URL"},
		&cli.StringFlag{Name: "signer", EnvVars: []string{"COUNTERFOIL_SIGNER"}, Usage: "its key `FILE`, if kept elsewhere"},
		&cli.StringFlag{Name: "extends", EnvVars: []string{"COUNTERFOIL_EXTENDS"}, Usage: "a checkpoint `FILE` it must extend"},
		&cli.StringFlag{Name: "actor", EnvVars: []string{"COUNTERFOIL_ACTOR"}, Usage: "the `NAME` of who is asking"},
	}
}

// withLog opens the log for as long as fn runs. Other processes may depend on this
// one meanwhile, so fn should not wait for a person; see report.
func withLog(c *cli.Context, fn func(*chain.Log) error) error {
	log, err := openLog(c)
	if err != nil {
		return err
	}
	defer closeLog(c, log)
	return fn(log)
}

// report is withLog for a command that prints what it reads. It lets go of the log
// first, because a pager that is suspended stops this process too.
func report(c *cli.Context, fn func(*chain.Log, io.Writer) error) error {
	out := newSpool(c.App.Writer)
	defer out.discard()
	if err := withLog(c, func(log *chain.Log) error { return fn(log, out) }); err != nil {
		return err
	}
	return out.deliver()
}

func openLog(c *cli.Context) (log *chain.Log, err error) {
	dir, opts, err := logOptions(c)
	if err != nil {
		return nil, err
	}
	if ask := askProvider(c); ask != nil {
		opts.Reconcile = func(ctx context.Context, log *engine.Log, ref string) error { return ask(ctx, (*chain.Log)(log), ref) }
	}
	err = shell.WithPassphrase(c, func(passphrase []byte) (err error) {
		opts.Passphrase = passphrase
		opened, err := engine.Open(c.Context, dir, opts)
		log = (*chain.Log)(opened)
		return err
	})
	if err == nil {
		if err = refuseIfWitnessIsAhead(c, log); err != nil {
			closeLog(c, log)
			return nil, err
		}
	}
	switch {
	case err != nil && api.ErrorOf(err).Code == api.Unauthorized:
		return nil, fmt.Errorf("%w; check COUNTERFOIL_TOKEN", err)
	case !errors.Is(err, chain.ErrNoLog):
		return log, err
	case c.Command.Category == agents:
		// A new log would allow everything again, so an agent is not told to make one.
		return nil, fmt.Errorf("%w; check --log or COUNTERFOIL_LOG, and if that is right, stop and ask a person to set up the log", err)
	}
	return nil, fmt.Errorf("%w; check --log or COUNTERFOIL_LOG, or if there has never been one, run 'counterfoil init'", err)
}

// closeLog only warns. What the log has answered is durable, and an error here
// would strand a PROCEED that nobody had heard.
func closeLog(c *cli.Context, log *chain.Log) {
	if err := log.Close(); err != nil {
		tell(c, "warning: the log did not close cleanly: %v", err)
	}
}

// maxSmallFile bounds a key file or a checkpoint.
const maxSmallFile = 128 << 10

// outsideKey is what --signer holds. It is read once, since it may be a pipe.
var outsideKey crypto.Signer

// logOptions reads the flags that every command has.
func logOptions(c *cli.Context) (dir string, opts engine.Options, err error) {
	if dir, err = logDir(c); err != nil {
		return "", opts, err
	}
	if c.String("signer") != "" && outsideKey == nil {
		if outsideKey, err = shell.PrivateKey(c, "signer"); err != nil {
			return "", opts, err
		}
	}
	opts = engine.Options{Signer: outsideKey, Actor: c.String("actor"), Token: os.Getenv("COUNTERFOIL_TOKEN")}
	if c.IsSet("extends") {
		checkpoint, err := text.ReadFile(c.String("extends"), maxSmallFile)
		if err != nil {
			return "", opts, fmt.Errorf("--extends: %w", err)
		}
		opts.Checkpoints = [][]byte{checkpoint}
	}
	return dir, opts, nil
}

func logDir(c *cli.Context) (string, error) {
	if dir := c.String("log"); dir != "" {
		return dir, nil
	}
	if c.IsSet("log") {
		// Most likely an unset shell variable, and the default is some other log.
		return "", errors.New("--log or COUNTERFOIL_LOG is empty; give the log's folder")
	}
	state, err := disk.StateDir()
	if err != nil {
		return "", fmt.Errorf("there is no default place for the log (%w); give --log or COUNTERFOIL_LOG", err)
	}
	return filepath.Join(state, "counterfoil", "log"), nil
}

// shownPlace returns a log's place without what may hold a password.
func shownPlace(place string) string {
	if store.Scheme(place) == "" {
		return place
	}
	u, err := url.Parse(place)
	if err != nil {
		return store.Scheme(place) + "://"
	}
	return u.Scheme + "://" + u.Host + u.Path
}
