package shell

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/text"
)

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
