package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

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
