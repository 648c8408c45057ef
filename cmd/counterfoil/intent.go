package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	actionGroup  = "Action (calls that agree in all of these are one action):"
	claimGroup   = "Claim:"
	contextGroup = "Context (signed, but free to change between retries):"
)

func textFlag(group, name, usage string) cli.Flag {
	return &cli.StringFlag{Category: group, Name: name, Usage: usage}
}

// intentFlags returns the flags that readIntent reads.
func intentFlags() []cli.Flag {
	return []cli.Flag{
		textFlag(actionGroup, "agent", "the `NAME` of who acts (required)"),
		textFlag(actionGroup, "type", "the `TYPE` of action, such as payment.send (required)"),
		textFlag(actionGroup, "scope", "the `THING` acted on, such as invoice:1042 (required)"),
		textFlag(actionGroup, "id", "your own `ID` for the action"),
		textFlag(actionGroup, "args", "its arguments, as `JSON|@FILE`; @- is stdin"),
		textFlag(actionGroup, "amount", "`N` whole minor units: 4200 is $42.00"),
		textFlag(actionGroup, "currency", "a `CODE` such as USD, or a token's name"),
		textFlag(actionGroup, "payee", "the `ID` of who is paid"),
		textFlag(actionGroup, "payer", "the `ID` of who pays"),
		textFlag(actionGroup, "provider", "the `NAME` of who moves the money"),
		&cli.BoolFlag{Category: actionGroup, Name: "up-to", Usage: "a mandate may lower the amount to what is left"},
		textFlag(actionGroup, "reverses", "the `REF` or provider id of what this one undoes"),

		&cli.DurationFlag{Category: claimGroup, Name: "lease", Value: 5 * time.Minute, Usage: "the `TIME` allowed for sending"},
		&cli.DurationFlag{Category: claimGroup, Name: "repeat-after", Usage: "act again once a success is this `TIME` old"},
		&cli.BoolFlag{Category: claimGroup, Name: "tagged", Usage: "the payment will carry the action_ref and key"},
		textFlag(claimGroup, "mandate", "the `ID` of the mandate to draw on, if several fit"),
		textFlag(claimGroup, "admission", "the verdict of the mandate's issuer, as a `JWS`"),
		textFlag(claimGroup, "timestamp", "a `TIME` for the action_ref, to match another system's"),

		textFlag(contextGroup, "task", "the `ID` of the run or job"),
		textFlag(contextGroup, "step", "the `ID` of the step within it"),
		textFlag(contextGroup, "event", "the `ID` of the message or call that set it off"),
		textFlag(contextGroup, "inputs", "what the agent read, as `JSON|@FILE`; only digested"),
		textFlag(contextGroup, "inputs-digest", "that digest in `HEX`, in place of --inputs"),
		textFlag(contextGroup, "tool", "the tool's `NAME`"),
		textFlag(contextGroup, "tool-version", "the tool's `VERSION`"),
		textFlag(contextGroup, "operation", "the `NAME` of the tool's operation"),
		textFlag(contextGroup, "policy", "the `ID` of your policy that allowed it"),
		textFlag(contextGroup, "policy-version", "that policy's `VERSION`"),
		textFlag(contextGroup, "reason", "why, in free `TEXT`"),
	}
}

// readIntent checks what only a command line can get wrong. The log checks the rest.
func readIntent(c *cli.Context) (in chain.Intent, err error) {
	err = cmp.Or(need(c, "agent", "type", "scope"),
		notEmpty(c, "id", "args", "amount", "currency", "payee", "payer", "provider", "reverses", "timestamp", "mandate", "inputs", "inputs-digest"))
	if err = cmp.Or(err, noResidue(c, "agent", "type", "scope", "id", "currency", "payee", "payer", "provider", "task")); err != nil {
		return in, err
	}
	in = chain.Intent{
		Agent: c.String("agent"), Type: c.String("type"), Scope: c.String("scope"), ID: c.String("id"),
		Reverses: strings.TrimSpace(c.String("reverses")), Reason: c.String("reason"),
		Lease: c.Duration("lease"), RepeatAfter: c.Duration("repeat-after"), Tagged: c.Bool("tagged"), Timestamp: c.String("timestamp"),
		Mandate: c.String("mandate"), Admission: strings.TrimSpace(c.String("admission")),
	}
	if in.Lease <= 0 {
		return in, shell.Usage(c, "--lease must be above zero, such as 30s")
	}
	if in.Payment, err = readPayment(c); err != nil {
		return in, err
	}
	if in.Context, err = readContext(c); err != nil {
		return in, err
	}
	args, err := jsonFlag(c, "args")
	if args != nil {
		in.Args = args
	}
	return in, err
}

func readPayment(c *cli.Context) (*receipt.Payment, error) {
	for _, name := range []string{"amount", "currency", "payee", "payer", "provider", "up-to"} {
		if !c.IsSet(name) {
			continue
		}
		if !c.IsSet("amount") || !c.IsSet("currency") {
			return nil, shell.Usage(c, "--%s is part of a payment, which needs both --amount and --currency", name)
		}
		return &receipt.Payment{Amount: c.String("amount"), Currency: c.String("currency"),
			Payee: c.String("payee"), Payer: c.String("payer"), Provider: c.String("provider"), UpTo: c.Bool("up-to")}, nil
	}
	return nil, nil
}

func readContext(c *cli.Context) (receipt.Context, error) {
	x := receipt.Context{
		Task: c.String("task"), Step: c.String("step"), Event: c.String("event"), InputsDigest: folded(c.String("inputs-digest")),
		Tool: c.String("tool"), ToolVersion: c.String("tool-version"), Operation: c.String("operation"),
		Policy: c.String("policy"), PolicyVersion: c.String("policy-version"),
	}
	switch {
	case !c.IsSet("inputs"):
		return x, nil
	case c.IsSet("inputs-digest"):
		return x, shell.Usage(c, "give --inputs or --inputs-digest, not both")
	case c.String("inputs") == "@-" && c.String("args") == "@-":
		return x, shell.Usage(c, "--args and --inputs cannot both read stdin")
	}
	inputs, err := jsonFlag(c, "inputs")
	if err != nil {
		return x, err
	}
	canonical, err := canon.Transform(inputs) // inputs name no action, so a long number may be rounded
	if err != nil {
		return x, fmt.Errorf("--inputs: %w", err)
	}
	x.InputsDigest = canon.Sum(canonical)
	return x, nil
}
