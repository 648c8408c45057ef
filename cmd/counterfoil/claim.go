package main

import (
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
		Action: claimAction,
	}
}

func claimAction(c *cli.Context) error {
	if err := operands(c); err != nil {
		return err
	}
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
