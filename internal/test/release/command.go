package release

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/urfave/cli/v2"
)

// Commands lists a program's commands and flags, hidden ones too.
func Commands(app *cli.App) []string {
	return commandLines("", &cli.Command{Name: app.Name, Flags: app.Flags, Subcommands: app.Commands})
}

func commandLines(parent string, c *cli.Command) (lines []string) {
	path := parent + c.Name
	for _, name := range c.Names() {
		lines = append(lines, parent+name)
	}
	for _, f := range c.Flags {
		if f == cli.HelpFlag || f == cli.VersionFlag {
			continue
		}
		members := reflect.Indirect(reflect.ValueOf(f))
		kind := strings.ToLower(strings.TrimSuffix(members.Type().Name(), "Flag"))
		if value := members.FieldByName("Value"); !value.IsZero() {
			kind += fmt.Sprintf(" = %v", value)
		}
		flag := path + " --" + f.Names()[0]
		lines = append(lines, flag+" "+kind)
		// An alias or a variable has a line of its own, since adding one breaks nothing.
		for _, alias := range f.Names()[1:] {
			lines = append(lines, flag+" alias "+alias)
		}
		for _, variable := range f.(cli.DocGenerationFlag).GetEnvVars() {
			lines = append(lines, flag+" variable "+variable)
		}
	}
	for _, below := range c.Subcommands {
		if below.Name != "help" { // urfave/cli adds its own when an app runs
			lines = append(lines, commandLines(path+" ", below)...)
		}
	}
	return lines
}
