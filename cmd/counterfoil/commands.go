package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/receipt"
)

// A group is the commands of one kind of user, in the order in which people meet them.
type group struct {
	users   string
	entries []entry
}

// An entry is a command, and its line in "counterfoil --help".
type entry struct {
	command *cli.Command
	summary string
}

// agents names the group whose commands never suggest making a new log.
const agents = "Agents"

// ditto puts a command on the help line of the one before it.
const ditto = ""

// commandGroups lists every command. Subcommands are listed by their parent.
func commandGroups() []group {
	return []group{
		{agents, []entry{
			{gatewayCommand(), "guard a provider's API; its SDK needs only a new URL"},
			{runCommand(), "run a command once; a retry gets its recorded output"},
			{claimCommand(), "ask whether to act; record what came of it"},
			{settleCommand(), ditto},
			{mcpCommand(), "guard an MCP server's tools; record an x402 payment"},
			{x402Command(), ditto},
		}},
		{"Operators", []entry{
			{initCommand(), "make a log (start here); print or rotate its key"},
			{keyCommand(), ditto},
			{statusCommand(), "see what waits for a person; find actions; read one"},
			{listCommand(), ditto},
			{showCommand(), ditto},
			{reconcileCommand(), "end an unknown action: ask the provider, or decide"},
			{resolveCommand(), ditto},
			{markCommand(), "record that an order arrived, or its funds cleared"},
			{mandateCommand(), "limit what an agent may do; stop it at once"},
			{freezeCommand(), ditto},
			{decisionCommand("approve", "list what waits for approval, or approve one request", receipt.Approved), "decide on a claim that waits for approval"},
			{decisionCommand("reject", "reject a request, or withdraw an approval", receipt.Rejected), ditto},
			{serveCommand(), "answer over HTTP, with a console; say who may call"},
			{tokenCommand(), ditto},
			{anchorCommand(), "have a witness, time stamp or blockchain fix the log"},
			{checkCommand(), "look for damage; remove arguments and results"},
			{eraseCommand(), ditto},
			{backupCommand(), "copy the log; bring it back; end the hold after that"},
			{restoreCommand(), ditto},
			{liftCommand(), ditto},
			{completionCommand(), "print a script that completes commands in your shell"},
		}},
		{"Auditors", []entry{
			{exportCommand(), "write every receipt; sign the log's size and root"},
			{checkpointCommand(), ditto},
			{proveCommand(), "print one action's evidence; add your signature"},
			{cosignCommand(), ditto},
			{verifyCommand(), "check evidence offline; print an agent's track record"},
			{recordCommand(), ditto},
			{auditor.Ref(), "compute an action_ref; test another implementation"},
			{auditor.Conformance("counterfoil"), ditto},
		}},
	}
}

// allCommands returns the commands of all groups, sorted by name.
func allCommands(groups []group) (commands []*cli.Command) {
	for _, g := range groups {
		for _, e := range g.entries {
			e.command.Category = g.users
			commands = append(commands, e.command)
		}
	}
	slices.SortFunc(commands, func(a, b *cli.Command) int { return cmp.Compare(a.Name, b.Name) })
	return commands
}

// overview returns the help's tables of commands, one for each group.
func overview(groups []group) string {
	var tables []string
	for _, g := range groups {
		var rows [][2]string
		for _, e := range g.entries {
			if e.summary == ditto {
				rows[len(rows)-1][0] += ", " + e.command.Name
			} else {
				rows = append(rows, [2]string{e.command.Name, e.summary})
			}
		}
		for i := range rows {
			rows[i][0] = fmt.Sprintf("%-21s", rows[i][0]) // the same width in every table
		}
		tables = append(tables, shell.Table(g.users+":", rows))
	}
	return strings.Join(tables, "\n")
}
