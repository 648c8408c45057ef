// Package audit holds the auditor's commands, which both programs offer. They
// read files only, and need no log.
package audit

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/shell"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/verify"
)

const maxCheckpointFile = 1 << 20

var exitCodes = map[verify.Verdict]int{
	verify.Valid: 0, verify.Invalid: 1, verify.Unchecked: shell.CouldNot, verify.Consistent: 3,
}

// Verify returns the verify command.
func Verify() *cli.Command { return verifyCommand("counterfoil verify") }

// Verifier returns the verify command as a program of its own.
func Verifier() *cli.App {
	c := verifyCommand("counterfoil-verify")
	return &cli.App{
		Name: "counterfoil-verify", Version: shell.Version(),
		Usage: c.Usage, UsageText: c.UsageText, Description: c.Description, Flags: c.Flags, Action: c.Action,
	}
}

func verifyCommand(typed string) *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check an exported log, offline",
		UsageText: typed + " FILE --key KEY... [--checkpoint FILE...] [--json]",
		Description: fmt.Sprintf(`Checks every signature, link and digest in FILE, and that the log kept its rules.
FILE may be compressed with gzip; "-" is stdin. Get the key from the log's owner,
apart from the export. Keep each export's last line: given as --checkpoint next
time, it shows whether receipts were dropped or rewritten since.

Exit codes:
  0  valid under your key
  1  invalid
  2  could not check: bad usage, unreadable input or a newer format
  3  consistent with itself, but no key was given

Examples:
  %[1]s log.jsonl --key log.pub
  %[1]s june.jsonl.gz --key log.pub --checkpoint may.checkpoint
  counterfoil export | %[1]s - --key log.pub --json`, typed),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "key", KeepSpace: true,
				Usage: "the log's public `KEY`, as a file or as text: a C2SP line, PEM, OpenSSH, JWK or hex"},
			&cli.StringSliceFlag{Name: "checkpoint", KeepSpace: true,
				Usage: "a `FILE` with an earlier checkpoint, which the export must extend"},
			&cli.BoolFlag{Name: "json", DisableDefaultText: true, Usage: "print the report as JSON"},
		},
		Action: runVerify,
	}
}

func runVerify(c *cli.Context) error {
	if c.NArg() != 1 {
		return shell.Usage(c, `give one FILE to check, or "-" for stdin`)
	}
	report, err := check(c)
	if err != nil {
		report = &verify.Report{Verdict: verify.Unchecked, Error: &verify.Error{Code: "unreadable", Cause: err.Error()}}
	}
	if c.Bool("json") {
		err = shell.JSON(c.App.Writer, report)
	} else {
		_, err = io.WriteString(c.App.Writer, describe(report))
	}
	if err != nil || report.Valid {
		return err
	}
	return shell.Exit(exitCodes[report.Verdict], advice(report))
}

// advice is the message for stderr, where the report leaves something to do.
func advice(report *verify.Report) error {
	switch report.Verdict {
	case verify.Consistent:
		return errors.New("this is no pass: get the log's public key from its owner, and give it with --key")
	case verify.Unchecked:
		return fmt.Errorf("cannot check: %w", report.Error)
	}
	return nil
}

func check(c *cli.Context) (*verify.Report, error) {
	opts, err := options(c)
	if err != nil {
		return nil, err
	}
	file, err := shell.Open(c.Args().First())
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var export io.Reader = file
	if bar := newProgress(os.Stderr, file); bar != nil {
		export, opts.Progress = bar, bar.show
		defer bar.clear()
	}
	report, _ := verify.Read(c.Context, export, opts) // the report holds the error
	return report, nil
}

func options(c *cli.Context) (opts verify.Options, err error) {
	for _, arg := range c.StringSlice("key") {
		loaded, err := keys.LoadPublic(arg)
		if err != nil {
			return opts, fmt.Errorf("--key: %w", err)
		}
		opts.Keys = append(opts.Keys, loaded...)
	}
	for _, path := range c.StringSlice("checkpoint") {
		note, err := text.ReadFile(path, maxCheckpointFile)
		if err != nil {
			return opts, fmt.Errorf("--checkpoint: %w", err)
		}
		opts.Checkpoints = append(opts.Checkpoints, note)
	}
	return opts, nil
}
