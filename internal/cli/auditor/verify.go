// Package auditor holds the auditor's commands, which both programs offer. They
// read files only, and need no log.
package auditor

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/cli/version"
	"github.com/counterfoil/counterfoil/internal/format/backup"
	"github.com/counterfoil/counterfoil/verify"
)

var exitCodes = map[verify.Verdict]int{
	verify.Invalid: 1, verify.Unchecked: shell.CouldNot, verify.Consistent: 3,
}

// Verifier returns the verify command as a program of its own.
func Verifier() *cli.App {
	c := Verify("counterfoil-verify")
	return &cli.App{
		Name: "counterfoil-verify", Version: version.String(),
		Usage: c.Usage, UsageText: c.UsageText, Description: c.Description, Flags: c.Flags, Action: c.Action,
	}
}

// VerifierCommands returns the subcommands of counterfoil-verify.
func VerifierCommands() []*cli.Command {
	return []*cli.Command{Conformance("counterfoil-verify"), Cosign("counterfoil-verify")}
}

// Verify returns the verify command, for a user who starts it by typing these words.
func Verify(typed string) *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check an exported log or a packet, offline",
		UsageText: typed + " FILE --key KEY... [--checkpoint FILE...] [--json]",
		Description: fmt.Sprintf(`Checks every signature, link and digest in FILE, and that the log kept its
rules. FILE is an export or a packet, and may be compressed with gzip; "-" is
stdin. Get the log's first key from its owner, apart from the file. Keep each
export, or its last line: given as --checkpoint next time, it shows whether
receipts were dropped or rewritten since.

The report leads with the exceptions: what was legal, but needs a look. FILE may
also hold the receipts of Nobulex, Agent Receipts or ScopeBlind/Acta, or an
action-ref envelope, which is unsigned and so exits with 3 at best.

Exit codes:
  0  valid under your key
  1  invalid, or it fails a check that a flag asks for
  2  could not check: bad usage, unreadable input or a newer format
  3  consistent with itself, but no key was given; or a trial log

Examples:
  %[1]s june.jsonl.gz --key log.pub --checkpoint may.checkpoint
  %[1]s log.jsonl --key log.pub --from 2026-06 --against bank.csv
  counterfoil export | %[1]s - --key log.pub --json`, typed),
		Flags:  verifyFlags(),
		Action: runVerify,
	}
}

func runVerify(c *cli.Context) error {
	if c.NArg() != 1 {
		return shell.Usage(c, `give one FILE to check, or "-" for stdin`)
	}
	report := check(c)
	var err error
	if c.Bool("json") {
		err = shell.JSON(c.App.Writer, report)
	} else {
		_, err = io.WriteString(c.App.Writer, describe(report))
	}
	return cmp.Or(err, Exit(report.Verdict, report.Error))
}

// Exit ends a command with a verdict's exit code, and with advice where the report
// leaves something to do.
func Exit(verdict verify.Verdict, fault *verify.Error) error {
	var advice error
	switch {
	case verdict == verify.Valid:
		return nil
	case verdict == verify.Consistent && fault.Code == "unsigned":
		advice = errors.New("this is no pass: nothing in the file is signed")
	case verdict == verify.Consistent && fault.Code == "trial_log":
		advice = errors.New("this is no pass: a trial log enforces nothing")
	case verdict == verify.Consistent:
		advice = errors.New("this is no pass: get the log's public key from its owner, and give it with --key")
	case verdict == verify.Unchecked:
		advice = fmt.Errorf("cannot check: %w", fault)
	}
	return shell.Exit(cmp.Or(exitCodes[verdict], shell.CouldNot), advice)
}

func check(c *cli.Context) *result {
	r := &run{Context: c, audit: audit.New(), outputs: map[string]string{}}
	defer r.audit.Close()
	res, err := r.read()
	for i := 0; err == nil && res.sound && i < len(r.ends); i++ {
		err = r.ends[i](res)
	}
	if err = cmp.Or(err, r.audit.Err()); err != nil {
		res = couldNot(err)
	}
	for _, step := range slices.Backward(r.closes) {
		if err := step(res); err != nil && res.Verdict != verify.Unchecked {
			res = couldNot(err)
		}
	}
	return res
}

func (r *run) read() (*result, error) {
	if err := r.readKeys(); err != nil {
		return nil, err
	}
	file, err := shell.Open(r.Args().First())
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var source io.Reader = file
	if bar := newProgress(os.Stderr, file); bar != nil {
		source, r.opts.Progress = bar, bar.show
		defer bar.clear()
	}
	in := bufio.NewReaderSize(source, headSize)
	if backup.IsBackup(in) {
		return nil, errors.New("this is a backup, which 'counterfoil restore' checks; give an export or a packet")
	}
	head := headOf(in)
	if isForeign(head) {
		return r.readForeign(in)
	}
	if err := r.readFilter(); err != nil {
		return nil, err
	}
	for _, start := range steps {
		if err := start(r); err != nil {
			return nil, err
		}
	}
	r.opts.State = r.audit.State()
	report, _ := verify.Read(r.Context.Context, in, r.opts) // the report holds the error
	return &result{Report: report, sound: report.Valid || report.Verdict == verify.Consistent,
		lacksStart: report.Receipts == 0 && bytes.Contains(head, []byte(`"prev"`)) && !bytes.Contains(head, []byte(`"genesis"`))}, nil
}

// readKeys reads what the auditor holds: the log's keys, and its earlier checkpoints.
func (r *run) readKeys() (err error) {
	for _, path := range r.StringSlice("checkpoint") {
		note, err := ReadCheckpoint(path)
		if err != nil {
			return fmt.Errorf("--checkpoint: %w", err)
		}
		r.opts.Checkpoints = append(r.opts.Checkpoints, note)
	}
	r.opts.Keys, err = shell.PublicKeys(r.Context, "key")
	return err
}
