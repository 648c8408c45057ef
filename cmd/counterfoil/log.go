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
	"github.com/counterfoil/counterfoil/internal/anchor"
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

// report is withLog for a command that prints what it reads. It closes the log before
// it prints, since a slow or suspended pager would otherwise block other processes.
func report(c *cli.Context, fn func(*chain.Log, io.Writer) error) error {
	info, err := os.Stdout.Stat()
	out := &spool{stdout: c.App.Writer, toFile: err == nil && info.Mode().IsRegular()}
	defer out.held.Close()
	if err := withLog(c, func(log *chain.Log) error { return fn(log, out) }); err != nil {
		return err
	}
	return out.deliver()
}

func openLog(c *cli.Context) (*chain.Log, error) { return openLogWith(c, askProvider(c)) }

// openLogWith takes the log's Options.Reconcile, or nil.
func openLogWith(c *cli.Context, ask func(context.Context, *chain.Log, string) error) (log *chain.Log, err error) {
	dir, opts, err := logOptions(c)
	if err != nil {
		return nil, err
	}
	if ask != nil {
		opts.Reconcile = func(ctx context.Context, log *engine.Log, ref string) error { return ask(ctx, (*chain.Log)(log), ref) }
	}
	err = shell.WithPassphrase(c, func(passphrase []byte) (err error) {
		opts.Passphrase = passphrase
		opened, err := engine.Open(c.Context, dir, opts)
		log = (*chain.Log)(opened)
		return err
	})
	if err == nil {
		if err = askWitnesses(c, log); err != nil {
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

// askWitnesses refuses a log that is behind any --witness of the command.
func askWitnesses(c *cli.Context, log *chain.Log) error {
	if c.Command.Name == "anchor" { // it asks them itself, and has its own exit code for this
		return nil
	}
	for _, address := range c.StringSlice("witness") {
		witness, err := anchor.NewWitness(address, nil)
		if err != nil {
			return fmt.Errorf("--witness: %w", err)
		}
		if err := witness.RefuseIfBehind(c.Context, log, func(err error) { tell(c, "warning: %v", err) }); err != nil {
			return err
		}
	}
	return nil
}

// closeLog only warns of an error. The log's answers are already durable, and to
// fail now would hide a PROCEED from the caller, leaving its action unknown.
func closeLog(c *cli.Context, log *chain.Log) {
	if err := log.Close(); err != nil {
		tell(c, "warning: the log did not close cleanly: %v", err)
	}
}

// maxSmallFile bounds a key file or a checkpoint.
const maxSmallFile = 128 << 10

// signerKey is the key in the --signer file. It is read once, since that may be a pipe.
var signerKey crypto.Signer

// agentKey is the key in the --agent-key file, also read once.
var agentKey crypto.Signer

func agentKeyFlag(category string) cli.Flag {
	return &cli.StringFlag{Category: category, Name: "agent-key", EnvVars: []string{"COUNTERFOIL_AGENT_KEY"}, Usage: "sign as the agent, with the key in `FILE`"}
}

// logOptions reads the flags that every command has.
func logOptions(c *cli.Context) (dir string, opts engine.Options, err error) {
	if dir, err = logDir(c); err != nil {
		return "", opts, err
	}
	if c.String("signer") != "" && signerKey == nil {
		if signerKey, err = shell.PrivateKey(c, "signer"); err != nil {
			return "", opts, err
		}
	}
	if c.IsSet("agent-key") && agentKey == nil {
		if err := notEmpty(c, "agent-key"); err != nil { // an empty value must not mean "do not sign"
			return "", opts, err
		}
		if agentKey, err = shell.PrivateKey(c, "agent-key"); err != nil {
			return "", opts, err
		}
	}
	opts = engine.Options{Signer: signerKey, AgentKey: agentKey, Actor: c.String("actor"), Token: os.Getenv("COUNTERFOIL_TOKEN")}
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

// shownPlace returns a log's folder or URL, less the parts that may hold a password.
func shownPlace(place string) string {
	if store.Scheme(place) == "" {
		return place
	}
	u, err := url.Parse(place)
	if err != nil {
		return store.Scheme(place) + "://"
	}
	shown := u.Scheme + "://" + u.Host + u.Path
	if name := u.Query().Get("log"); name != "" {
		shown += "?log=" + name
	}
	return shown
}
