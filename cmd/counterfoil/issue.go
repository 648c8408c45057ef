package main

import (
	"cmp"
	"crypto"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/allowance"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func mandateIssueCommand() *cli.Command {
	return &cli.Command{
		Name:      "issue",
		Usage:     "grant a mandate, or replace one with its next version",
		UsageText: "counterfoil mandate issue --agent NAME [FLAGS]",
		Description: `Amounts are whole minor units: 4200 is $42.00. Names match exactly. With an
--id that exists, all limits are replaced and the account is kept. A child with
no --id is named by its parent, agent and task, so a retry makes no second one.
Prints the mandate and its account as JSON.

Example:
  counterfoil mandate issue --agent billing --currency USD --budget 500000 \
    --max-amount 50000 --approve-above 20000 --approver cfo.pub --expires 30d`,
		Flags:  append(grantFlags(), limitFlags()...),
		Action: func(c *cli.Context) error { return issue(c, mandateFromFlags, nil) },
	}
}

func mandateDelegateCommand() *cli.Command {
	return &cli.Command{
		Name:      "delegate",
		Usage:     "give a task or a sub-agent part of your mandate",
		UsageText: "counterfoil mandate delegate --parent ID --task ID|--agent NAME [FLAGS]",
		Description: `You act as the agent of the parent, which must have --may-delegate. The child is
for one of your tasks, for an agent that the parent lists, or for a new one
named YOU/something, whose token is printed as "token". The same call again
gives no second allowance, and replaces the token. 'mandate revoke' ends it.

Example:
  counterfoil mandate delegate --parent team --agent lead/hotels --budget 9000`,
		Flags:  append([]cli.Flag{&cli.StringFlag{Name: "agent", Usage: "the `NAME` of the sub-agent"}}, limitFlags()...),
		Action: delegate,
	}
}

func delegate(c *cli.Context) error {
	if err := cmp.Or(need(c, "parent"), notEmpty(c, c.LocalFlagNames()...), noResidue(c, "agent", "currency")); err != nil {
		return err
	}
	if !c.IsSet("agent") && !c.IsSet("task") {
		return shell.Usage(c, "give --agent or --task; a child with neither would bind all that you do, for good")
	}
	m, err := mandateFromFlags(c)
	if err != nil {
		return err
	}
	return withLog(c, func(log *chain.Log) (err error) {
		var out struct {
			receipt.Account
			Token string `json:"token,omitzero"`
		}
		m.Agent = c.String("agent")
		if out.Account, out.Token, err = log.Delegate(c.Context, m); err != nil {
			return err
		}
		return shell.JSON(c.App.Writer, out)
	})
}

func mandateImportCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "grant what an ACP allowance or an AP2 mandate allows",
		UsageText: "counterfoil mandate import FILE --agent NAME [--signed-by JWK]",
		Description: `FILE is JSON, an SD-JWT or a whole chain of them; - is stdin. An unknown
constraint is refused, and so is a grant that the log already has.
No signature is checked unless --signed-by is given.

Example:
  counterfoil mandate import allowance.json --agent shopper`,
		Flags:  append(grantFlags(), &cli.StringFlag{Name: "signed-by", Usage: "the first SD-JWT must be signed by the key in this JWK `FILE`"}),
		Action: runImport,
	}
}

func grantFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "agent", Usage: "the `NAME` of the agent (required)"},
		&cli.StringFlag{Name: "key", Usage: "endorse it with this private key `FILE` of a trusted owner"},
	}
}

func limitFlags() []cli.Flag {
	const covers, limits, people, alike, nest = "What it covers:", "Limits:", "Other parties:", "Look-alikes:", "Parent and children:"
	many := func(group, name, usage string) cli.Flag {
		return &cli.StringSliceFlag{Category: group, Name: name, Usage: usage}
	}
	count := func(name, usage string) cli.Flag {
		return &cli.Int64Flag{Category: limits, Name: name, Usage: usage, Base: 10, DefaultText: "any"}
	}
	return []cli.Flag{
		textFlag("", "id", "the mandate's `ID`; by default a new one"),
		many(covers, "type", "an action `TYPE`"), many(covers, "scope", "a scope, the `THING` acted on"),
		many(covers, "payee", "a payee's `ID`"), many(covers, "payer", "a payer's `ID`"), many(covers, "provider", "a provider's `NAME`"),
		textFlag(covers, "task", "one task's `ID`"), textFlag(covers, "currency", "payments in this `CODE`, and nothing else"),
		textFlag(covers, "starts", "from this `TIME`, or after a span such as 2h"), textFlag(covers, "expires", "until this `TIME`, or for a span such as 30d"),
		textFlag(limits, "min-amount", "`N` at least in one payment"), textFlag(limits, "max-amount", "`N` at most in one payment"),
		textFlag(limits, "budget", "`N` in all"), count("uses", "`N` actions in all"), count("max-open", "`N` actions open at once"),
		textFlag(limits, "period", "a `PERIOD` in UTC: hour, day, week, fortnight, month, quarter, year"),
		textFlag(limits, "period-budget", "`N` in each period"), count("period-uses", "`N` actions in each period"),
		many(limits, "tier", "other limits from a score up, as `50:budget=N,max-amount=N`"),
		many(people, "approver", "an approver's public `KEY`"), textFlag(people, "approve-above", "amounts above `N` need approval"),
		&cli.BoolFlag{Category: people, Name: "approve-all", Usage: "every action needs approval"},
		&cli.BoolFlag{Category: people, Name: "approve-after-dispute", Usage: "every action needs approval after a dispute"},
		textFlag(people, "issuer", "each payment needs a verdict from the issuer `DID`"), many(people, "issuer-key", "that issuer's public `KEY`"),
		&cli.IntFlag{Category: people, Name: "approvals", Value: 1, Base: 10, Usage: "`N` different approvers must agree"},

		&cli.DurationFlag{Category: alike, Name: "hold-similar", Usage: "hold a payment like one of the last `TIME`"},
		&cli.StringFlag{Category: alike, Name: "similar-margin", DefaultText: "20", Usage: "amounts within this `PERCENT` are alike"},
		&cli.StringSliceFlag{Category: alike, Name: "similar-by", DefaultText: "payee", Usage: "a `FIELD` to compare: payee, scope, task"},

		textFlag(nest, "parent", "draw on the mandate with this `ID` too"),
		&cli.BoolFlag{Category: nest, Name: "may-delegate", Usage: "the agent may issue children of it"},
		many(nest, "delegate", "another `AGENT` to which it may"),

		textFlag(people, "subject", "the issuer's `DID` for the agent, if not its name"),
	}
}

func runImport(c *cli.Context) error {
	var grant *allowance.Grant
	return issue(c, func(c *cli.Context) (m receipt.Mandate, err error) {
		if grant, err = readGrant(c); err != nil {
			return m, err
		}
		return grant.Mandate, nil
	}, func(log *chain.Log) error { return grant.CheckNew(log.Mandates(c.Context)) })
}

// issue records the mandate that read returns, if check, which may be nil, lets it.
func issue(c *cli.Context, read func(*cli.Context) (receipt.Mandate, error), check func(*chain.Log) error) error {
	// An empty value, as from an unset shell variable, must not mean "no limit".
	err := cmp.Or(notEmpty(c, c.LocalFlagNames()...), noResidue(c, "agent", "currency"))
	if !c.IsSet("parent") { // whose agent is the default
		err = cmp.Or(need(c, "agent"), err)
	}
	if err != nil {
		return err
	}
	m, err := read(c)
	if err != nil {
		return err
	}
	if m.Agent = c.String("agent"); !m.Expires.IsZero() && m.Expires.Before(time.Now()) {
		tell(c, "warning: the mandate expired at %s, so it allows nothing", when(m.Expires))
	}
	if m.Parent != "" && m.Agent == "" && m.Task == "" {
		tell(c, "warning: with no --agent or --task, this child binds all that its parent's agent does, even after it ends")
	}
	var owner crypto.Signer
	if c.IsSet("key") {
		if owner, err = shell.PrivateKey(c, "key"); err != nil {
			return err
		}
	}
	return withLog(c, func(log *chain.Log) error {
		if check != nil {
			if err := check(log); err != nil {
				return err
			}
		}
		account, err := log.Issue(c.Context, m, owner)
		if err != nil {
			return err
		}
		if m.ID == "" && account.Mandate.Version > 1 {
			tell(c, "this replaces %s, which has the same parent, agent and task; for another child, give --id", account.Mandate.ID)
		}
		return shell.JSON(c.App.Writer, account)
	})
}

func readGrant(c *cli.Context) (*allowance.Grant, error) {
	if err := operands(c, "FILE"); err != nil {
		return nil, err
	}
	var jwk []byte
	document, err := readText(c.Args().First())
	if err == nil && c.IsSet("signed-by") {
		jwk, err = text.ReadFile(c.String("signed-by"), syntax.MaxReceipt)
		jwk = append([]byte{}, jwk...) // not nil, so that an empty key file still requires a signature
	}
	if err != nil {
		return nil, err
	}
	grant, err := allowance.Read(document, jwk)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Args().First(), err)
	}
	if jwk == nil {
		tell(c, "no signature was checked; the mandate rests on your word")
	}
	return grant, nil
}

func mandateFromFlags(c *cli.Context) (receipt.Mandate, error) {
	m := receipt.Mandate{
		ID: c.String("id"), Types: c.StringSlice("type"), Scopes: c.StringSlice("scope"), Task: c.String("task"),
		Payees: c.StringSlice("payee"), Payers: c.StringSlice("payer"), Providers: c.StringSlice("provider"), Currency: c.String("currency"),
		MinAmount: c.String("min-amount"), MaxAmount: c.String("max-amount"), Budget: c.String("budget"),
		Uses: c.Int64("uses"), MaxOpen: c.Int64("max-open"),
		Period: folded(c.String("period")), PeriodBudget: c.String("period-budget"), PeriodUses: c.Int64("period-uses"),
		ApproveAbove: c.String("approve-above"), ApproveAll: c.Bool("approve-all"), ApproveAfterDispute: c.Bool("approve-after-dispute"),
		Parent: c.String("parent"), MayDelegate: c.Bool("may-delegate") || c.IsSet("delegate"), Delegates: c.StringSlice("delegate"),
		HoldSimilarMS: c.Duration("hold-similar").Milliseconds(), SimilarMargin: strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(c.String("similar-margin")), "%")),
	}
	for _, field := range listFlag(c, "similar-by") {
		m.SimilarBy = append(m.SimilarBy, folded(field))
	}
	if (c.IsSet("hold-similar") || c.IsSet("similar-margin") || c.IsSet("similar-by")) && m.HoldSimilarMS <= 0 {
		return m, shell.Usage(c, "the look-alike rule needs --hold-similar, with a time above zero such as 1h")
	}
	if c.IsSet("approvals") {
		if m.Approvals = c.Int("approvals"); m.Approvals < 1 || !c.IsSet("approver") {
			return m, shell.Usage(c, "--approvals must be above zero, and needs that many keys as --approver")
		}
	}
	for _, name := range []string{"uses", "max-open", "period-uses"} {
		if c.IsSet(name) && c.Int64(name) < 1 {
			return m, shell.Usage(c, "--%s must be above zero; to stop an agent, freeze it", name)
		}
	}
	if m.MaxAmount != "" && len(c.StringSlice("tier")) == 0 && money.Less(m.MaxAmount, m.MinAmount) {
		return m, shell.Usage(c, "--min-amount is above --max-amount, which would allow nothing")
	}
	var errs [5]error
	m.Starts, errs[0] = futureFlag(c, "starts")
	m.Expires, errs[1] = futureFlag(c, "expires")
	m.Approvers, errs[2] = hexKeys(shell.PublicKeys(c, "approver"))
	m.Tiers, errs[3] = readTiers(c)
	if c.IsSet("issuer") || c.IsSet("issuer-key") || c.IsSet("subject") {
		m.Issuer = &receipt.Issuer{ID: c.String("issuer"), Subject: c.String("subject")}
		m.Issuer.Keys, errs[4] = hexKeys(shell.PublicKeys(c, "issuer-key"))
	}
	return m, cmp.Or(operands(c), cmp.Or(errs[:]...))
}

func readTiers(c *cli.Context) (tiers []receipt.Tier, err error) {
	for _, value := range c.StringSlice("tier") {
		var t receipt.Tier
		limits := map[string]*string{"max-amount": &t.MaxAmount, "budget": &t.Budget, "period-budget": &t.PeriodBudget, "approve-above": &t.ApproveAbove}
		score, list, _ := strings.Cut(value, ":")
		t.Score, err = strconv.Atoi(strings.TrimSpace(score))
		for item := range strings.SplitSeq(list, ",") {
			name, amount, _ := strings.Cut(folded(item), "=")
			if err != nil || limits[name] == nil || amount == "" {
				return nil, shell.Usage(c, "--tier is a score, a colon and any of max-amount=N, budget=N, period-budget=N, approve-above=N; not %.80q", value)
			}
			*limits[name] = amount
		}
		tiers = append(tiers, t)
	}
	slices.SortFunc(tiers, func(a, b receipt.Tier) int { return a.Score - b.Score })
	return tiers, nil
}

// hexKeys returns keys as a receipt names them.
func hexKeys(found []keys.Public, err error) (list []string, _ error) {
	for _, key := range found {
		list = append(list, hex.EncodeToString(key.Key))
	}
	return list, err
}
