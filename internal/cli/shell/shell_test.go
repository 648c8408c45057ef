package shell_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

func program(stdout, stderr io.Writer) *cli.App {
	echo := func(c *cli.Context) error {
		_, _ = fmt.Fprintf(c.App.Writer, "log=%s id=%s json=%t keys=%q args=%q tail=%q",
			c.String("log"), c.String("id"), c.Bool("json"), c.StringSlice("key"), c.Args().Slice(), shell.Tail(c))
		return nil
	}
	flags := func() []cli.Flag {
		return []cli.Flag{&cli.StringFlag{Name: "id", Aliases: []string{"i"}}, &cli.BoolFlag{Name: "json"},
			&cli.StringSliceFlag{Name: "key"}, &cli.DurationFlag{Name: "lease"}}
	}
	app := &cli.App{Name: "p", Version: "v1", Writer: stdout, ErrWriter: stderr,
		Flags: []cli.Flag{&cli.StringFlag{Name: "log"}},
		Commands: []*cli.Command{
			{Name: "show", Usage: "tell a story", Flags: flags(), Action: echo},
			{Name: "run", Flags: flags(), Action: echo},
			{Name: "key", Action: echo, Subcommands: []*cli.Command{{Name: "rotate", Usage: "change keys", Flags: flags(), Action: echo}}},
			{Name: "skip", Action: func(*cli.Context) error { return shell.Exit(80, nil) }},
			{Name: "deny", Action: func(*cli.Context) error { return shell.Exit(84, errors.New("no")) }},
			{Name: "fail", Action: func(*cli.Context) error { return errors.New("a\x1b[2J") }},
		}}
	app.Metadata = map[string]any{shell.FailureCode + "run": 125}
	return app
}

func TestRun(t *testing.T) {
	for _, c := range []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{"show a --json --log d b -i x", 0, `log=d id=x json=true keys=[] args=["a" "b"]`, ""},
		{"--log d key rotate --key a,b - --key=c", 0, `log=d id= json=false keys=["a,b" "c"] args=["-"]`, ""},
		{"run --id -1 -- help --id y -- -h", 0, `tail=["help" "--id" "y" "--" "-h"]`, ""},
		{"show help", 0, `args=["help"]`, ""},
		{"show --id x -i x", 0, "id=x", ""},
		{"show --id x -i y", 2, "", "--id is given twice"},
		{"--log a show --log b", 2, "", "--log is given twice"},
		{"show --id --json", 2, "", "--id needs a value"},
		{"run --id -- ls", 125, "", "--id needs a value"},
		{"--nope run", 125, "", "unknown flag --nope;"},
		{"run --lease soon", 125, "", `--lease takes a span with its unit, such as 30s, 5m, 48h or 7d, not "soon"; see 'p run --help'`},
		{"run --json=maybe", 125, "", `"maybe" for --json; see 'p run --help'`},
		{"show --jsno", 2, "", "did you mean --json?"},
		{"shwo", 2, "", "did you mean show?"},
		{"help shwo", 2, "", "did you mean show?"},
		{"", 2, "", "Usage: p"},
		{"help", 0, "Usage: p", ""},
		{"show --log d --help", 0, "p show: tell a story", ""},
		{"show x --help", 2, "", "p show: tell a story"},
		{"run --id see -h", 125, "", "p run"},
		{"-v show", 2, "", "go with nothing else"},
		{"help key rotate", 0, "p key rotate: change keys", ""},
		{"--version", 0, "p version v1", ""},
		{"skip", 80, "", ""},
		{"deny", 84, "", "p: no\n"},
		{"fail", 2, "", `p: a\x1b[2J`},
	} {
		var stdout, stderr strings.Builder
		code := shell.Run(program(&stdout, &stderr), strings.Fields("p "+c.line))
		holds := func(got, want string) bool { return strings.Contains(got, want) && (want != "" || got == "") }
		if code != c.code || !holds(stdout.String(), c.stdout) || !holds(stderr.String(), c.stderr) {
			t.Errorf("p %s: exit %d, stdout %q, stderr %q", c.line, code, &stdout, &stderr)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestFailedWriteIsAnError(t *testing.T) {
	var stderr strings.Builder
	if code := shell.Run(program(fullDisk{}, &stderr), []string{"p", "show"}); code != 2 || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("exit %d, stderr %q", code, &stderr)
	}
}

func TestJSONCannotSteerATerminal(t *testing.T) {
	var out strings.Builder
	if err := shell.JSON(&out, "<é>\x1b\u009b\u202e"); err != nil || out.String() != `"<é>\u001b\u009b\u202e"`+"\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestJSONEscapesWhatCannotBeSeen(t *testing.T) {
	var out strings.Builder
	if err := shell.JSON(&out, "<é\u202e\U000e0041>"); err != nil || out.String() != `"<é\u202e\udb40\udc41>"`+"\n" {
		t.Errorf("%s, %v", &out, err)
	}
}
