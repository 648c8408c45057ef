package shell

import (
	"fmt"
	"maps"
	"strings"

	"github.com/urfave/cli/v2"
)

// ConfigFlag names a file of further flags, for a command that has that flag.
const ConfigFlag = "config"

// A Setting is one flag in such a file.
type Setting struct {
	Name, Value string
	Line        int
}

// addConfig adds the flags in the file, but for those that the line itself gives.
func (l *line) addConfig(app *cli.App) {
	path, given := l.last().values[ConfigFlag]
	read, _ := app.Metadata[ConfigReader].(func(string) ([]Setting, error))
	if !given || read == nil || l.err != nil {
		return
	}
	settings, err := read(path)
	if err != nil {
		l.err = fmt.Errorf("--%s %s: %w", ConfigFlag, path, err)
		return
	}
	typed := map[string]string{}
	for _, at := range l.levels {
		maps.Copy(typed, at.values)
	}
	for _, s := range settings {
		name := strings.TrimLeft(s.Name, "-")
		if _, f := l.find(name); f == nil || name == ConfigFlag {
			l.failf("there is no setting %.64q%s", s.Name, suggest(name, "", l.flagNames()))
		} else if _, overridden := typed[f.Names()[0]]; !overridden {
			l.addFlag("--"+name+"="+s.Value, nil)
		}
		if l.err != nil {
			l.err = fmt.Errorf("%s, line %d: %w", path, s.Line, l.err)
			return
		}
	}
}
