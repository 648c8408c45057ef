// Counterfoil guards actions that must not run twice, and keeps signed receipts
// of what was allowed and what happened. docs/cli.md is its manual.
//
// Each command has a file, whose init function calls register.
package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/cli/version"
	"github.com/counterfoil/counterfoil/internal/text"
)

// commands holds each command under its parent's name, or under "".
var commands = map[string][]*cli.Command{}

// register adds a command. See also topics.
func register(category string, command *cli.Command) {
	command.Category = category
	registerUnder("", command)
}

// registerUnder adds a subcommand, such as "rotate" under "key".
func registerUnder(parent string, command *cli.Command) {
	commands[parent] = append(commands[parent], command)
}

func commandsUnder(parent string) []*cli.Command {
	list := commands[parent]
	slices.SortFunc(list, func(a, b *cli.Command) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

func newApp() *cli.App {
	app := &cli.App{
		Name:        "counterfoil",
		Usage:       "take an irreversible action once, and prove it afterwards",
		Version:     version.String(),
		Flags:       logFlags(),
		Commands:    commandsUnder(""),
		UsageText:   "counterfoil COMMAND [FLAGS]; COMMAND --help has examples; --version",
		Description: overview(commandsUnder("")),
	}
	for _, command := range app.Commands {
		command.Subcommands = append(command.Subcommands, commandsUnder(command.Name)...)
	}
	shell.FailWith(app, "run", exitRunFault)
	return app
}

func main() { os.Exit(shell.Run(newApp(), os.Args)) }

// tell writes a message on stderr.
func tell(c *cli.Context, format string, args ...any) {
	_, _ = fmt.Fprintf(c.App.ErrWriter, "%s: %s\n", c.App.Name, text.Safe(fmt.Sprintf(format, args...)))
}
