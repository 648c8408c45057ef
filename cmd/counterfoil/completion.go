package main

import (
	"embed"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/text"
)

// Our scripts list every command and flag. Those of urfave/cli run the line being
// typed at each Tab, and after "run --" that could make a payment.
//
//go:embed completion
var completions embed.FS

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes commands in your shell",
		UsageText: "counterfoil completion bash|zsh|fish",
		Description: `The script serves both counterfoil and counterfoil-verify. It runs neither, so
print it again after an upgrade, or load it as your shell starts.

Examples:
  source <(counterfoil completion bash)    # in ~/.bashrc
  source <(counterfoil completion zsh)     # in ~/.zshrc, after compinit
  counterfoil completion fish | source     # in ~/.config/fish/config.fish`,
		Action: taking(completionAction, "SHELL"),
	}
}

func completionAction(c *cli.Context) error {
	name := folded(c.Args().First())
	if !slices.Contains([]string{"bash", "zsh", "fish"}, name) {
		return shell.Usage(c, "SHELL must be bash, zsh or fish, not %.40q", name)
	}
	verifier := auditor.Verifier()
	menus := slices.Concat(menusOf(c.App.Name, c.App.Flags, c.App.Commands), menusOf(verifier.Name, verifier.Flags, nil))
	for _, command := range auditor.VerifierCommands() {
		menus = append(menus, menusOf(verifier.Name+" "+command.Name, command.Flags, nil)...)
	}
	script, err := template.ParseFS(completions, "completion/"+name+".tmpl")
	if err != nil {
		return err
	}
	return script.Execute(c.App.Writer, menus)
}

// A menu is what may follow a command, such as "counterfoil key".
type menu struct {
	Path            string
	Commands, Flags []choice
}

type choice struct {
	Word, Hint string
	Value      string // what a flag takes: "", "text" or "file"
}

// fileValue matches the help of a flag whose value may be a path.
var fileValue = text.Pattern("`[^`]*(FILE|DIR|KEY|CMD|DRAFT)[^`]*`")

// hint makes a description safe between single quotes in all three shells.
var hint = strings.NewReplacer("`", "", "'", "’", `\`, "/", "\n", " ").Replace

// menusOf returns a command's menu and those of all below it, which take its flags too.
func menusOf(path string, flags []cli.Flag, commands []*cli.Command) []menu {
	menus := []menu{{Path: path, Flags: []choice{{Word: "--help", Hint: "show help"}}}}
	if !strings.Contains(path, " ") {
		menus[0].Flags = append(menus[0].Flags, choice{Word: "--version", Hint: "print the version"})
	}
	for _, f := range (&cli.Command{Flags: flags}).VisibleFlags() {
		if f == cli.HelpFlag || f == cli.VersionFlag {
			continue
		}
		described, value := f.(cli.DocGenerationFlag), ""
		if fileValue().MatchString(described.GetUsage()) && described.TakesValue() {
			value = "file"
		} else if described.TakesValue() {
			value = "text"
		}
		menus[0].Flags = append(menus[0].Flags, choice{"--" + f.Names()[0], hint(described.GetUsage()), value})
	}
	for _, command := range commands {
		menus[0].Commands = append(menus[0].Commands, choice{Word: command.Name, Hint: hint(command.Usage)})
		menus = append(menus, menusOf(path+" "+command.Name, slices.Concat(command.Flags, flags), command.Subcommands)...)
	}
	return menus
}
