package shell

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/text"
)

const screenWidth, screenHeight = 80, 45

// writeHelp prints the help of the last command on the line. It lists subcommands
// only below the top level, since the program's description lists its commands.
// To fit a screen, it gives only the names of the flags in as many of the last groups as it must.
func (l *line) writeHelp(w io.Writer) {
	at, name := l.last(), strings.Join(l.names(), " ")
	usage := strings.ReplaceAll(cmp.Or(at.UsageText, name+" [FLAGS]"), "\n", "\n       ")
	parts := []string{name + ": " + at.Usage, "Usage: " + usage}
	if at.Description != "" {
		parts = append(parts, at.Description)
	}
	if commands := at.VisibleCommands(); len(commands) > 0 && len(l.levels) > 1 {
		var rows [][2]string
		for _, c := range commands {
			rows = append(rows, [2]string{c.Name, c.Usage})
		}
		parts = append(parts, Table("Commands:", rows))
	}
	var titles []string
	groups := map[string][][2]string{}
	for _, f := range at.VisibleFlags() {
		title := "Flags:"
		if grouped, ok := f.(cli.CategorizableFlag); ok {
			title = cmp.Or(grouped.GetCategory(), title)
		}
		if groups[title] == nil {
			titles = append(titles, title)
		}
		groups[title] = append(groups[title], describe(f))
	}
	for _, title := range titles {
		parts = append(parts, Table(title, groups[title]))
	}
	help := strings.Join(parts, "\n\n")
	var folded [][2]string
	for _, title := range slices.Backward(titles) {
		if l.helpAll || strings.Count(help, "\n") < screenHeight {
			break
		}
		folded, parts = slices.Insert(folded, 0, fold(title, groups[title])), parts[:len(parts)-1]
		help = strings.Join(parts, "\n\n") + "\n\n" + Table("More flags, which --help=all describes:", folded)
	}
	_, _ = fmt.Fprintln(w, help)
}

// fold makes one row of a group: its title without any aside, and the names of its flags.
func fold(title string, rows [][2]string) (row [2]string) {
	row[0], _, _ = strings.Cut(strings.TrimSuffix(title, ":"), " (")
	for _, flag := range rows {
		row[1] += " " + strings.Fields(flag[0])[0]
	}
	return row
}

// Group puts flags under a title in the help.
func Group(title string, flags ...cli.Flag) []cli.Flag {
	for _, f := range flags {
		reflect.ValueOf(f).Elem().FieldByName("Category").SetString(title) // every kind of flag has the field, and none a setter
	}
	return flags
}

var (
	repeated = text.Pattern(` \[ -.* \]`)
	plainer  = strings.NewReplacer("(default: false)", "", "(default: 0s)", "", "h0m0s)", "h)", "m0s)", "m)")
)

func describe(f cli.Flag) [2]string {
	name, usage, _ := strings.Cut(f.String(), "\t")
	return [2]string{repeated().ReplaceAllString(name, "..."), plainer.Replace(usage)}
}

// Table lays out names and what they mean under a title, within a screen's width.
func Table(title string, rows [][2]string) string {
	column := 0
	for _, row := range rows {
		column = max(column, len(row[0])+3)
	}
	lines := []string{title}
	for _, row := range rows {
		line := fmt.Sprintf("  %-*s", column-2, row[0])
		for word := range strings.FieldsSeq(row[1]) {
			if len(line)+1+len(word) > screenWidth {
				lines, line = append(lines, line), strings.Repeat(" ", column)
			}
			line += " " + word
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
