package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

func claimCommand() *cli.Command {
	return &cli.Command{
		Name:      "claim",
		Usage:     "ask whether to act; exits 0 only if you may",
		UsageText: "counterfoil claim --agent NAME --type TYPE --scope THING [FLAGS]",
		Description: `Prints the answer as JSON. After PROCEED, act before "expires", send the
"idempotency_key" to the provider, and give the "claim" to settle.

Exit codes:
   0  PROCEED   act now, once
  80  SKIP      it is already done; "result" has what it returned
  81  PENDING   it is under way; wait
  82  UNKNOWN   it may have taken effect; wait or ask a person
  83  CONFLICT  this id names an action with other content; ask a person
  84  DENIED    it is paused or past a limit; wait or ask a person
   2  there is no answer; do not act

Example:
  answer=$(counterfoil claim --agent billing --type payment.send \
    --scope invoice:1042 --amount 4200 --currency USD --payee acme) &&
    ./pay.sh > paid.json &&
    counterfoil settle "$(echo "$answer" | jq -r .claim)" \
      --status succeeded --result paid.json`,
		Flags:  append(intentFlags(), waitFlag(), agentKeyFlag(claimGroup)),
		Action: taking(claimAction),
	}
}

func claimAction(c *cli.Context) error {
	in, err := readIntent(c)
	if err != nil {
		return err
	}
	answer, err := ask(c, in, func(log *chain.Log, in chain.Intent) (chain.Answer, error) { return log.Claim(c.Context, in) })
	if err != nil {
		return err
	}
	surviveBrokenPipe()
	err = shell.JSON(c.App.Writer, answer)
	switch {
	case err != nil && answer.Status == chain.Proceed:
		// Leave the claim open. In a pipeline our exit code is lost, so the caller may act anyway.
		tell(c, "the claim %s is open; if nothing was sent, settle it as failed", answer.Claim)
		return fmt.Errorf("cannot write the answer: %w", err)
	case err != nil || answer.Status == chain.Proceed:
		return err
	}
	return refusal(answer)
}

// answerCodes are the exit codes for every answer but PROCEED.
var answerCodes = map[chain.Status]int{
	chain.Skip: 80, chain.Pending: 81, chain.Unknown: 82, chain.Conflict: 83, chain.Denied: 84,
}

func waitFlag() cli.Flag {
	return &cli.DurationFlag{Category: claimGroup, Name: "wait", Usage: "wait up to this `TIME` while PENDING or unapproved"}
}

// ask returns the log's answer to a claim, after any --wait. Unlike Log.Claim, it
// returns an error only when there is no answer, and not for a refusal.
func ask(c *cli.Context, in chain.Intent, claim func(*chain.Log, chain.Intent) (chain.Answer, error)) (answer chain.Answer, err error) {
	if in.Wait = c.Duration("wait"); in.Wait < 0 {
		return answer, shell.Usage(c, "--wait must not be below zero")
	}
	err = withLog(c, func(log *chain.Log) (err error) {
		if answer, err = claim(log, in); answer.Status != "" {
			return nil
		}
		return err
	})
	if answer.Would != "" {
		tell(c, "%s", answer.Reason)
	}
	return answer, err
}

// refusal ends the program for an answer other than PROCEED.
func refusal(answer chain.Answer) error {
	message := fmt.Sprintf("%s: %s", answer.Status, answer.Reason)
	if answer.Ref != "" {
		message += " (action " + answer.Ref + ")"
	}
	// An answer that we do not know must not exit 0.
	return shell.Exit(cmp.Or(answerCodes[answer.Status], answerCodes[chain.Denied]), errors.New(message))
}
