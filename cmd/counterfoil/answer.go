package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/shell"
	"github.com/counterfoil/counterfoil/receipt"
)

// answerCodes are the exit codes for every answer but PROCEED.
var answerCodes = map[chain.Status]int{
	chain.Skip: 80, chain.Pending: 81, chain.Unknown: 82, chain.Conflict: 83, chain.Denied: 84,
}

func waitFlag() cli.Flag {
	return &cli.DurationFlag{Category: claimGroup, Name: "wait", Usage: "while the answer is PENDING, wait up to this `TIME`", DefaultText: "0s"}
}

// ask returns the log's answer to a claim, after any --wait. Unlike Log.Claim's,
// its error means that there is no answer.
func ask(c *cli.Context, claim func(*chain.Log) (chain.Answer, error)) (answer chain.Answer, err error) {
	if c.Duration("wait") < 0 {
		return answer, shell.Usage(c, "--wait must not be below zero")
	}
	giveUp := time.Now().Add(c.Duration("wait"))
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err = withLog(c, func(log *chain.Log) (err error) {
			// Only look while nothing has changed: each claim would leave a receipt.
			if ref := cmp.Or(answer.BlockedBy, answer.Ref); ref != "" {
				if action, err := log.Action(c.Context, ref); err != nil || action.State == receipt.Pending {
					return err
				}
			}
			if answer, err = claim(log); answer.Status != "" {
				return nil
			}
			return err
		})
		left := time.Until(giveUp)
		if err != nil || answer.Status != chain.Pending || left <= 0 {
			return answer, err
		}
		time.Sleep(min(pause, left))
	}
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
