package shell

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

const screenWidth = 80

// writeHelp prints the help of the last command on the line. It lists subcommands
// only below the top level, since the program's description lists its commands.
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
	_, _ = fmt.Fprintln(w, strings.Join(parts, "\n\n"))
}

var (
	repeated = regexp.MustCompile(` \[ -.* \]`)
	plainer  = strings.NewReplacer("(default: false)", "", "(default: 0s)", "", "h0m0s)", "h)", "m0s)", "m)")
)

func describe(f cli.Flag) [2]string {
	name, usage, _ := strings.Cut(f.String(), "\t")
	return [2]string{repeated.ReplaceAllString(name, "..."), plainer.Replace(usage)}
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
