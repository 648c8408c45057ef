package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	exitRunFault    = 125
	exitCannotStart = 127

	// Recording an outcome is retried, because a lost one leaves the action unknown.
	recordTries = 5
	recordPause = 200 * time.Millisecond
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command once; a retry gets its recorded output",
		UsageText: "counterfoil run --agent NAME --type TYPE --scope THING [FLAGS] -- CMD...",
		Description: `Claims the action, runs the command, and records its stdout and how it
ended. Exit 0 is a success. Any other exit is unknown and blocks the retry,
unless you list it as a definite failure.

The command's words are the action's arguments unless you give --args; only
their digest is kept. A payment needs --id or --args. The command gets
COUNTERFOIL_ACTION_REF and COUNTERFOIL_IDEMPOTENCY_KEY, and
{idempotency_key} in its arguments is replaced. With --up-to, it must pay
COUNTERFOIL_AMOUNT.

Exits with the command's own code, or: 0 if it was already done, 81 PENDING,
82 UNKNOWN, 83 CONFLICT, 84 DENIED, 125 for a fault of Counterfoil's, 127 if
the command cannot start.

Examples:
  # A payment. Here exit 3 means that nothing was sent.
  counterfoil run --agent billing --type payment.send --scope invoice:1042 \
    --id invoice-1042 --amount 4200 --currency USD --failed-exit 3 \
    -- ./pay.sh --key {idempotency_key}

  # A daily job: the date in its id makes each day a new action.
  counterfoil run --agent cron --type report.send --scope finance \
    --id "report-$(date +%F)" -- ./send-report.sh`,
		Flags: append(intentFlags(), waitFlag(), agentKeyFlag(claimGroup),
			&cli.BoolFlag{Category: commandGroup, Name: "stdin", Usage: "pass stdin on, and make it part of the action", DisableDefaultText: true},
			&cli.StringSliceFlag{Category: commandGroup, Name: "failed-exit", Usage: "exit `CODES` that mean nothing took effect"},
			&cli.StringSliceFlag{Category: commandGroup, Name: "declined-exit", Usage: "exit `CODES` that mean the provider declined"}),
		Action: runAction,
	}
}

const commandGroup = "Command:"

func runAction(c *cli.Context) error {
	cmd, err := readChild(c)
	if err != nil {
		return err
	}
	in, err := runIntent(c, cmd)
	if err != nil {
		return err
	}
	surviveBrokenPipe()
	answer, err := ask(c, in, func(log *chain.Log, in chain.Intent) (chain.Answer, error) {
		// Catch signals before claiming, so that an interrupted run still records an outcome.
		signal.Notify(cmd.stops, stopSignals()...)
		// A signal no longer ends the program, so this is what interrupts a --wait.
		ctx, release := signal.NotifyContext(c.Context, stopSignals()...)
		defer release()
		answer, err := log.Claim(ctx, in)
		if err == nil {
			return answer, nil
		}
		if signal.Stop(cmd.stops); len(cmd.stops) > 0 {
			return chain.Answer{}, shell.Exit(signalCode(<-cmd.stops), nil)
		}
		return answer, err
	})
	switch {
	case err != nil:
		return err
	case answer.Status == chain.Skip:
		return replay(c, answer)
	case answer.Status != chain.Proceed:
		return refusal(answer)
	}
	o, code := cmd.run(c, answer)
	if err := record(c, answer, o); err != nil {
		return err
	}
	return cmd.stdout.exit(code)
}

func readChild(c *cli.Context) (*child, error) {
	cmd := &child{words: shell.Tail(c), exits: map[int]receipt.Status{}, stops: make(chan os.Signal, 8)}
	if c.NArg() > len(cmd.words) {
		return nil, shell.Usage(c, "unexpected argument %.80q: the command goes after --", c.Args().First())
	}
	if len(cmd.words) == 0 {
		return nil, shell.Usage(c, "the command is missing: it goes after --")
	}
	for _, status := range []receipt.Status{receipt.Failed, receipt.Declined} {
		for _, item := range listFlag(c, string(status)+"-exit") {
			code, err := strconv.Atoi(item)
			if err != nil || code < 1 || code > 255 {
				return nil, shell.Usage(c, "--%s-exit takes exit codes from 1 to 255, not %.40q", status, item)
			}
			if cmp.Or(cmd.exits[code], status) != status {
				return nil, shell.Usage(c, "exit code %d cannot mean both failed and declined", code)
			}
			cmd.exits[code] = status
		}
	}
	return cmd, nil
}

// runIntent reads the intent, and adds to it the command's words and stdin.
func runIntent(c *cli.Context, cmd *child) (in chain.Intent, err error) {
	if c.Bool("stdin") && (c.String("args") == "@-" || c.String("inputs") == "@-") {
		return in, shell.Usage(c, "--stdin and @- cannot both read stdin")
	}
	if in, err = readIntent(c); err != nil {
		return in, err
	}
	if in.Payment != nil && in.ID == "" && in.Args == nil {
		return in, shell.Usage(c, "a payment needs --id or --args, or any change to the command's words would pay again")
	}
	args := in.Args
	if args == nil {
		args = cmd.words
		for i, word := range cmd.words {
			if !utf8.ValidString(word) {
				return in, shell.Usage(c, "word %d of the command is not UTF-8, so name the action with --args", i+1)
			}
		}
	}
	if c.Bool("stdin") {
		// Check args alone first. Inside the object below, broken JSON could add members to it.
		if _, err := receipt.Digest(args); err != nil {
			return in, fmt.Errorf("args: %w", err)
		}
		if cmd.stdin, err = readInput(os.Stdin); err != nil {
			return in, fmt.Errorf("--stdin: %w", err)
		}
		args = map[string]any{"args": args, "stdin_sha256": canon.Sum(cmd.stdin)}
	}
	if in.Args != nil {
		in.Args = args
		return in, nil
	}
	in.ArgsDigest, err = receipt.Digest(args) // store only a digest: the command line may hold a token
	return in, err
}

func replay(c *cli.Context, answer chain.Answer) error {
	tell(c, "SKIP: already done at %s, so not run again (action %s)", when(answer.Settled), answer.Ref)
	if len(answer.ReversedBy) > 0 {
		tell(c, "warning: %s", answer.Reason)
	}
	if answer.ResultOmitted {
		tell(c, "its output was not kept, only the digest %s", answer.ResultDigest)
	}
	var stdout relay
	_, _ = stdout.Write(answer.Result)
	return stdout.exit(0)
}

func record(c *cli.Context, answer chain.Answer, o chain.Outcome) error {
	action, err := settle(c, answer.Claim, o)
	for try := 1; err != nil && try < recordTries; try++ {
		if _, refused := errors.AsType[*receipt.Error](err); refused {
			break
		}
		time.Sleep(time.Duration(try) * recordPause)
		action, err = settle(c, answer.Claim, o)
	}
	if err != nil {
		tell(c, "the outcome was not recorded: %v", err)
		return fmt.Errorf("do not run it again; when the log is back, record it with 'counterfoil settle %s --status %s'", answer.Claim, o.Status)
	}
	switch warnOutcome(c, &o, &action); action.State {
	case receipt.Unknown:
		tell(c, "UNKNOWN: %s, and may have taken effect; do not send it again, but wait or ask a person (action %s)", o.Reason, action.Ref)
	case receipt.Failed:
		tell(c, "%s: %s; nothing took effect, so it may be tried again", o.Status, o.Reason)
	}
	return nil
}
