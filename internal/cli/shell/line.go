package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A line is a command line, sorted into the order that urfave/cli needs: each
// command, then its flags, and the operands last.
type line struct {
	levels   []*level // the program, its command, that one's subcommand
	operands []string
	tail     []string
	help     bool
	helpAll  bool  // describe every flag, however long that is
	err      error // the first error; parsing goes on, because the exit code depends on the command
}

// A level is one command of a line, with the flags given for it.
type level struct {
	*cli.Command
	flags  []string          // as --name=value
	values map[string]string // by each flag's first name
}

func parse(app *cli.App, args []string) *line {
	root := &cli.Command{Name: app.Name, Usage: app.Usage, UsageText: app.UsageText, Description: app.Description,
		Flags: app.Flags, Subcommands: app.Commands, Action: app.Action}
	l := &line{levels: []*level{{Command: root, values: map[string]string{}}}}
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch {
		case word == "--":
			l.tail, args = args, nil
		case word == "--help" || word == "-h" || word == "--help=all":
			l.help, l.helpAll = true, word == "--help=all"
		case app.Version != "" && len(l.levels) == 1 && (word == "--version" || word == "-v"):
			l.last().flags = append(l.last().flags, "--version")
		case len(word) > 1 && word[0] == '-':
			args = l.addFlag(word, args)
		default:
			l.addWord(word)
		}
	}
	if slices.Contains(l.levels[0].flags, "--version") && (len(l.levels) > 1 || l.hasArguments()) {
		l.failf("-v and --version print the version, and go with nothing else")
	}
	l.addConfig(app)
	return l
}

func (l *line) last() *level { return l.levels[len(l.levels)-1] }

func (l *line) names() (names []string) {
	for _, at := range l.levels {
		names = append(names, at.Name)
	}
	return names
}

func (l *line) command() string { return strings.Join(l.names()[1:], " ") }

// incomplete reports whether a command is still to be chosen.
func (l *line) incomplete() bool {
	return !l.help && l.last().Action == nil && !slices.Contains(l.levels[0].flags, "--version")
}

// hasArguments reports whether the line looks like a real call: it has an operand,
// or a flag other than the global ones.
func (l *line) hasArguments() bool {
	for _, at := range l.levels[1:] {
		for name := range at.values {
			if !slices.ContainsFunc(l.levels[0].Flags, func(f cli.Flag) bool { return f.Names()[0] == name }) {
				return true
			}
		}
	}
	return len(l.operands)+len(l.tail) > 0
}

func (l *line) failf(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf("%s; see '%s --help'", fmt.Sprintf(format, args...), strings.Join(l.names(), " "))
	}
}

func (l *line) addWord(word string) {
	at := l.last()
	choosing := len(l.operands) == 0 && len(at.Subcommands) > 0
	switch sub := at.Command.Command(word); {
	case choosing && word == "help":
		l.help = true
	case choosing && sub != nil:
		l.levels = append(l.levels, &level{Command: sub, values: map[string]string{}})
	case choosing && at.Action == nil:
		var names []string
		for _, c := range at.VisibleCommands() {
			names = append(names, c.Name)
		}
		l.failf("unknown command %.64q%s", word, suggest(word, "", names))
	default:
		l.operands = append(l.operands, word)
	}
}

// find returns a flag and the innermost command that has it.
func (l *line) find(name string) (*level, cli.Flag) {
	for _, at := range slices.Backward(l.levels) {
		for _, f := range at.Flags {
			if slices.Contains(f.Names(), name) {
				return at, f
			}
		}
	}
	return nil, nil
}

// addFlag takes a flag, and its value from rest if it needs one.
func (l *line) addFlag(word string, rest []string) []string {
	typed, value, hasValue := strings.Cut(word, "=")
	name := strings.TrimPrefix(typed[1:], "-")
	at, f := l.find(name)
	if f == nil {
		l.failf("unknown flag %.64s%s", typed, suggest(name, "--", l.flagNames()))
		return rest
	}
	name = f.Names()[0]
	switch described, ok := f.(cli.DocGenerationFlag); {
	case hasValue:
	case ok && !described.TakesValue():
		value = "true"
	case len(rest) == 0 || l.isFlag(rest[0]):
		// An empty shell variable must not make the next flag a value.
		l.failf("--%s needs a value", name)
		return rest
	default:
		value, rest = rest[0], rest[1:]
	}
	if _, timed := f.(*cli.DurationFlag); timed {
		span, err := text.ParseSpan(value)
		if err != nil {
			l.failf("--%s takes a span with its unit, such as 30s, 5m, 48h or 7d, not %.40q", name, value)
		}
		value = span.String()
	}
	list, ok := f.(cli.DocGenerationSliceFlag)
	if earlier, seen := at.values[name]; seen && earlier != value && (!ok || !list.IsSliceFlag()) {
		l.failf("--%s is given twice, with different values", name)
	}
	at.values[name] = value
	at.flags = append(at.flags, "--"+name+"="+value)
	return rest
}

func (l *line) isFlag(word string) bool {
	word, _, _ = strings.Cut(word, "=")
	name, long := strings.CutPrefix(word, "--")
	_, f := l.find(name)
	return long && (name == "" || f != nil)
}

func (l *line) flagNames() []string {
	names := []string{"help"}
	for _, at := range l.levels {
		for _, f := range at.VisibleFlags() {
			names = append(names, f.Names()[0])
		}
	}
	return names
}

// words returns the line as urfave/cli reads it.
func (l *line) words() (words []string) {
	for _, at := range l.levels {
		words = append(append(words, at.Name), at.flags...)
	}
	return slices.Concat(words, []string{"--"}, l.operands, l.tail)
}

// suggest names the nearest of names, if one is near.
func suggest(typed, prefix string, names []string) (suggestion string) {
	best := 0.8
	for _, name := range names {
		if score := smetrics.JaroWinkler(strings.ToLower(typed), name, 0.7, 4); score > best {
			best, suggestion = score, fmt.Sprintf(" (did you mean %s%s?)", prefix, name)
		}
	}
	return suggestion
}
