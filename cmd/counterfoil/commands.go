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

// An entry is a line of "counterfoil --help", and the commands that share it.
type entry struct {
	summary  string
	commands []*cli.Command
}

func entryOf(summary string, commands ...*cli.Command) entry { return entry{summary, commands} }

// agents names the group whose commands never suggest making a new log.
const agents = "Agents"

// commandGroups lists every command. Subcommands are listed by their parent.
func commandGroups() []group {
	return []group{
		{agents, []entry{
			entryOf("guard a provider's API; its SDK needs only a new URL", gatewayCommand()),
			entryOf("run a command once; a retry gets its recorded output", runCommand()),
			entryOf("ask whether to act; record what came of it", claimCommand(), settleCommand()),
			entryOf("guard an MCP server's tools; record an x402 payment", mcpCommand(), x402Command()),
		}},
		{"Operators", []entry{
			entryOf("make a log (start here); print or rotate its key", initCommand(), keyCommand()),
			entryOf("see what waits for a person; find actions; read one", statusCommand(), listCommand(), showCommand()),
			entryOf("end an unknown action: ask the provider, or decide", reconcileCommand(), resolveCommand()),
			entryOf("record that an order arrived, or its funds cleared", markCommand()),
			entryOf("limit what an agent may do; stop it at once", mandateCommand(), freezeCommand()),
			entryOf("decide on a claim that waits for approval",
				decisionCommand("approve", "list what waits for approval, or approve one request", receipt.Approved),
				decisionCommand("reject", "reject a request, or withdraw an approval", receipt.Rejected)),
			entryOf("answer over HTTP, with a console; say who may call", serveCommand(), tokenCommand()),
			entryOf("have a witness, time stamp or blockchain fix the log", anchorCommand()),
			entryOf("look for damage; remove arguments and results", checkCommand(), eraseCommand()),
			entryOf("copy the log; bring it back; end the hold after that", backupCommand(), restoreCommand(), liftCommand()),
			entryOf("print a script that completes commands in your shell", completionCommand()),
		}},
		{"Auditors", []entry{
			entryOf("write every receipt; sign the log's size and root", exportCommand(), checkpointCommand()),
			entryOf("print one action's evidence; add your signature", proveCommand(), cosignCommand()),
			entryOf("check evidence offline; print an agent's track record", verifyCommand(), recordCommand()),
			entryOf("compute an action_ref; test another implementation", auditor.Ref(), auditor.Conformance("counterfoil")),
		}},
	}
}

// layOut returns the commands of all groups, sorted by name, and the help's overview: a table for each group.
func layOut(groups []group) (commands []*cli.Command, overview string) {
	var tables []string
	for _, g := range groups {
		var rows [][2]string
		for _, e := range g.entries {
			var names []string
			for _, command := range e.commands {
				command.Category = g.users
				commands, names = append(commands, command), append(names, command.Name)
			}
			padded := fmt.Sprintf("%-21s", strings.Join(names, ", ")) // the same width in every table
			rows = append(rows, [2]string{padded, e.summary})
		}
		tables = append(tables, shell.Table(g.users+":", rows))
	}
	slices.SortFunc(commands, func(a, b *cli.Command) int { return cmp.Compare(a.Name, b.Name) })
	return commands, strings.Join(tables, "\n")
}
