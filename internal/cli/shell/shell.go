// Package shell is the command-line plumbing that both programs share: results
// on stdout, messages on stderr, and exit codes that a script can trust.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
)

// CouldNot is the exit code for bad usage, and for any error without a code of its own.
const CouldNot = 2

// Run runs app with args, which start with the program's name, and returns the
// exit code. Commands write to c.App.Writer, so that a failed write is noticed.
// They check for missing flags themselves, because urfave/cli answers a missing
// Required flag on stdout.
func Run(app *cli.App, args []string) int {
	takePassphrase()
	stdout := &output{w: cmp.Or[io.Writer](app.Writer, os.Stdout)}
	app.Writer, app.ErrWriter = stdout, cmp.Or[io.Writer](app.ErrWriter, os.Stderr)
	app.DisableSliceFlagSeparator = true
	app.ExitErrHandler = func(*cli.Context, error) {}
	app.OnUsageError = badValue
	app.HideHelp = true // see writeHelp
	prepare(app.Commands)

	line := parse(app, args[1:])
	code, _ := app.Metadata[FailureCode+line.command()].(int)
	code = cmp.Or(code, CouldNot)
	err := line.err
	switch {
	case err != nil:
	case line.incomplete() || line.help && line.hasArguments():
		// A stray -h in a real call must not exit 0, which a script would take for PROCEED.
		line.writeHelp(app.ErrWriter)
		return code
	case line.help:
		line.writeHelp(stdout)
	default:
		err = app.RunContext(context.WithValue(context.Background(), tailKey{}, line.tail), line.words())
	}

	exit, coded := errors.AsType[*exitError](err)
	switch {
	case stdout.err != nil && (err == nil || coded && exit.err == nil || errors.Is(err, stdout.err)):
		err = fmt.Errorf("cannot write the result: %w", stdout.err)
	case err == nil:
		return 0
	case coded && exit.err == nil:
		return exit.code
	case coded:
		code = exit.code
	}
	_, _ = fmt.Fprintf(app.ErrWriter, "%s: %s\n", app.Name, text.Safe(err.Error()))
	return code
}

func prepare(commands []*cli.Command) {
	for _, c := range commands {
		c.OnUsageError, c.HideHelp = badValue, true // or an operand "help" would exit 0
		prepare(c.Subcommands)
	}
}

func badValue(c *cli.Context, err error, _ bool) error {
	message := strings.NewReplacer(" for flag -", " for --", " for -", " for --", ": parse error", "").Replace(err.Error())
	return Usage(c, "%s", message)
}

// Usage returns an error about the command line, which points to the help.
func Usage(c *cli.Context, format string, args ...any) error {
	return fmt.Errorf("%s; see '%s --help'", fmt.Sprintf(format, args...), c.Command.HelpName)
}

// List returns the items of a flag that may be repeated or hold commas.
func List(c *cli.Context, name string) (items []string) {
	for _, value := range c.StringSlice(name) {
		for item := range strings.SplitSeq(value, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

// NotEmpty refuses a flag that was given with no value. That is most likely an
// unset shell variable, and to leave the flag out would mean something else.
func NotEmpty(c *cli.Context, names ...string) error {
	for _, name := range names {
		if c.IsSet(name) && strings.TrimSpace(c.String(name)) == "" {
			return Usage(c, "--%s is empty", name)
		}
	}
	return nil
}

// Tell writes a message on stderr.
func Tell(c *cli.Context, format string, args ...any) {
	_, _ = fmt.Fprintf(c.App.ErrWriter, "%s: %s\n", c.App.Name, text.Safe(fmt.Sprintf(format, args...)))
}

// These are keys of an app's Metadata.
const (
	// FailureCode, followed by a command such as "run", gives it an exit code in place of CouldNot.
	FailureCode = "failure code of "
	// ConfigReader is the func(path string) ([]Setting, error) that reads the file of ConfigFlag.
	ConfigReader = "config reader"
)

type exitError struct {
	code int
	err  error
}

func (e *exitError) Unwrap() error { return e.err }

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

// Exit returns an error that ends the program with code. If err is nil, nothing is printed.
func Exit(code int, err error) error { return &exitError{code, err} }

type tailKey struct{}

// Tail returns the words after "--". They are also the last of c.Args().
func Tail(c *cli.Context) []string {
	tail, _ := c.Context.Value(tailKey{}).([]string)
	return tail
}

// An output remembers the first write that failed.
type output struct {
	w   io.Writer
	err error
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.err == nil {
		n, o.err = o.w.Write(p)
	}
	return n, o.err
}

// JSON writes v as one line of JSON. Characters that could control a terminal are escaped.
func JSON(w io.Writer, v any) error {
	encoded, err := jsonval.Marshal(v)
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, c := range string(encoded) + "\n" {
		if c >= 0x7f && text.Safe(string(c)) != string(c) {
			for _, unit := range utf16.AppendRune(nil, c) {
				fmt.Fprintf(&line, `\u%04x`, unit)
			}
		} else {
			line.WriteRune(c)
		}
	}
	_, err = io.WriteString(w, line.String())
	return err
}

// Open opens a file to read, or stdin for "-".
func Open(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.IsDir() {
		_ = f.Close()
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	}
	return f, nil
}

// Read opens a file as Open does, and returns what read makes of it.
func Read[T any](path string, read func(io.Reader) (T, error)) (none T, _ error) {
	f, err := Open(path)
	if err != nil {
		return none, err
	}
	defer func() { _ = f.Close() }()
	return read(f)
}
