package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/text"
)

// ownSettings are what the settings file in a log's folder holds: flags, as in a file
// for --config, and variables. They are nil if there is no such file, unless the log is
// one of many: the shell's variables may then be another tenant's.
type ownSettings []shell.Setting

var variableName = text.Pattern(`^[A-Z][A-Z0-9_]*$`)

// privateFlags are those that only a log's own settings may give, since two logs must
// not share an account or a key. Two that anchored from one account would take each other's nonces.
func privateFlags() []string {
	names := []string{"signer", "extends", "approver-key", "evm", "evm-key", "evm-max-fee"}
	for _, f := range providerFlags() {
		names = append(names, f.Names()[0])
	}
	return names
}

// ownFlags are all that a log's settings may give. For those that are not private, serve's own is the default.
func ownFlags() []cli.Flag {
	others := []string{"log", "actor", shell.ConfigFlag, "tls-cert", "tls-key", "log-level", "console-url", "notify-state"}
	return slices.DeleteFunc(slices.Concat(logFlags(), listenerFlags(), scheduleFlags(), consoleFlags(), reconcilerFlags()),
		func(f cli.Flag) bool { return slices.Contains(others, f.Names()[0]) })
}

func readOwnSettings(dir string) (ownSettings, error) {
	path := filepath.Join(dir, service.SettingsFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || !isDir(dir) {
		return noSettings(dir)
	}
	read, err := readConfig(path)
	if err != nil {
		return ownSettings{}, fmt.Errorf("%s: %w", path, err)
	}
	own, flags := ownSettings{}, ownFlags()
	for _, s := range read {
		s.Name = strings.TrimLeft(s.Name, "-")
		f := findFlag(flags, s.Name)
		_, repeats := f.(*cli.StringSliceFlag)
		switch {
		case f == nil && !variableName().MatchString(s.Name):
			err = fmt.Errorf("a log has no setting %.64q", s.Name)
		case f == nil && slices.ContainsFunc(flags, func(f cli.Flag) bool { return slices.Contains(f.(cli.DocGenerationFlag).GetEnvVars(), s.Name) }):
			err = fmt.Errorf("write %s by the name of its flag", s.Name)
		case strings.TrimSpace(s.Value) == "":
			err = fmt.Errorf("%s is empty", s.Name)
		case !repeats && s.Name != "provider" && own.get(s.Name) != "":
			err = fmt.Errorf("%s is given twice", s.Name)
		}
		if err != nil {
			return ownSettings{}, fmt.Errorf("%s, line %d: %w", path, s.Line, err)
		}
		own = append(own, s)
	}
	return own, nil
}

// noSettings returns those of a log that has no settings file.
func noSettings(dir string) (ownSettings, error) {
	if service.RecordOf(dir) == "" {
		return nil, nil
	}
	for _, near := range []string{"settings.yml", "settings.json"} {
		if _, err := os.Lstat(filepath.Join(dir, near)); err == nil {
			return ownSettings{}, fmt.Errorf("%s is not read; rename it to %s", filepath.Join(dir, near), service.SettingsFile)
		}
	}
	return ownSettings{}, nil
}

// explain adds to an error about providers where they are set, if that is not the shell.
func (own ownSettings) explain(err error) error {
	if own == nil || err == nil {
		return err
	}
	return fmt.Errorf("%w (this log takes its providers from %s in its folder, and ignores the shell's variables)", err, service.SettingsFile)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func findFlag(flags []cli.Flag, name string) cli.Flag {
	if i := slices.IndexFunc(flags, func(f cli.Flag) bool { return f.Names()[0] == name }); i >= 0 {
		return flags[i]
	}
	return nil
}

// get returns a setting's values, with commas between.
func (own ownSettings) get(name string) string {
	var values []string
	for _, s := range own {
		if s.Name == name {
			values = append(values, strings.TrimSpace(s.Value))
		}
	}
	return strings.Join(values, ",")
}

// variables returns them as NAME=VALUE.
func (own ownSettings) variables() (env []string) {
	for _, s := range own {
		if variableName().MatchString(s.Name) {
			env = append(env, s.Name+"="+s.Value)
		}
	}
	return env
}
