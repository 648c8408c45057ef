package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// operands checks that the command was given just the operands named.
func operands(c *cli.Context, names ...string) error {
	switch n := c.NArg(); {
	case n < len(names):
		return shell.Usage(c, "%s is missing", names[n])
	case n > len(names):
		return shell.Usage(c, "unexpected argument %.80q", c.Args().Get(len(names)))
	}
	return nil
}

// need checks that each flag was given, with a value.
func need(c *cli.Context, names ...string) error {
	for _, name := range names {
		if !c.IsSet(name) {
			return shell.Usage(c, "--%s is missing", name)
		}
	}
	return notEmpty(c, names...)
}

// inherited reports whether a flag's value is that of its environment variable,
// and so may not have been meant for this command.
func inherited(c *cli.Context, name string) bool {
	value, ok := os.LookupEnv(flagVariable(name))
	return ok && strings.TrimSpace(value) == flagText(c, name)
}

// isGiven is IsSet, except that a blank variable counts as unset: a service's
// settings often leave one blank. An empty flag is still given, and a mistake.
func isGiven(c *cli.Context, name string) bool {
	return c.IsSet(name) && (flagText(c, name) != "" || !inherited(c, name))
}

// flagVariable returns the usual name of a flag's environment variable.
func flagVariable(name string) string {
	return "COUNTERFOIL_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// flagText returns a flag's value, or all the values of a repeated flag, trimmed.
func flagText(c *cli.Context, name string) string {
	if values := c.StringSlice(name); values != nil {
		return strings.TrimSpace(strings.Join(values, ""))
	}
	return strings.TrimSpace(c.String(name))
}

// noResidue refuses a value with a stray carriage return or byte order mark, as a
// shell leaves when it reads a Windows file. Retried from a clean file, the same
// row would be another action, and be paid again.
func noResidue(c *cli.Context, names ...string) error {
	for _, name := range names {
		value := c.String(name)
		if syntax.HasResidue(value) || name == "currency" && value != strings.TrimSpace(value) {
			return shell.Usage(c, "--%s %+.80q has a stray carriage return, byte order mark or space, which would make it another name", name, value)
		}
	}
	return nil
}

// Short names for what nearly every command uses.
var tell, notEmpty, listFlag = shell.Tell, shell.NotEmpty, shell.List

// folded trims and lower-cases a keyword or a hash, to match how it is stored.
func folded(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

func parseStatus(c *cli.Context, flag, word string, allowed ...receipt.Status) (receipt.Status, error) {
	status := receipt.Status(folded(word))
	if !slices.Contains(allowed, status) {
		choices := strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ", ")
		return "", shell.Usage(c, "--%s must be one of %s, not %.40q", flag, choices, word)
	}
	return status, nil
}

// timeFlag reads a date, a time, or a span such as 24h or 7d that counts back from now.
func timeFlag(c *cli.Context, name string) (time.Time, error) { return instant(c, name, -1) }

// futureFlag is timeFlag where a span counts forward.
func futureFlag(c *cli.Context, name string) (time.Time, error) { return instant(c, name, +1) }

func instant(c *cli.Context, name string, direction int) (time.Time, error) {
	if !c.IsSet(name) && c.String(name) == "" {
		return time.Time{}, nil
	}
	if span, err := text.ParseSpan(c.String(name)); err == nil {
		return time.Now().UTC().Add(time.Duration(direction) * span.Abs()), nil
	}
	t, err := text.ParseTime(c.String(name))
	if err != nil {
		return t, fmt.Errorf("--%s: %w", name, err)
	}
	return t, nil
}

// jsonFlag returns the text of a JSON|@FILE flag, not yet parsed, or nil if the
// flag was not given. The file "-" is stdin.
func jsonFlag(c *cli.Context, name string) (data json.RawMessage, err error) {
	if !c.IsSet(name) {
		return nil, nil
	}
	if path, isFile := strings.CutPrefix(c.String(name), "@"); isFile {
		data, err = readText(path)
	} else if _, absent := os.Stat(path); absent == nil && !json.Valid([]byte(path)) {
		return nil, fmt.Errorf("--%s takes JSON; to read that file, write @%s", name, path)
	} else {
		data, err = readInput(text.NewReader(strings.NewReader(path)))
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", name, err)
	}
	return data, nil
}

// readInput reads all of r, unless it is larger than the log can store.
func readInput(r io.Reader) ([]byte, error) { return text.ReadAll(r, syntax.MaxBody, "the input") }

// readText is readInput for a text file, or for stdin if the path is "-".
func readText(path string) ([]byte, error) {
	return shell.Read(path, func(r io.Reader) ([]byte, error) { return readInput(text.NewReader(r)) })
}

// taking gives an action that first checks the command's operands.
func taking(action cli.ActionFunc, names ...string) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := operands(c, names...); err != nil {
			return err
		}
		return action(c)
	}
}

// agrees asks a question at the terminal, and reports whether the answer is yes.
func agrees(c *cli.Context, format string, args ...any) bool {
	_, _ = fmt.Fprintf(c.App.ErrWriter, format+" [y/N] ", args...)
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return folded(line) == "y" || folded(line) == "yes"
}
