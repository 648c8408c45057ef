package auditor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit/foreign"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const maxTuple = 1 << 20

// Ref returns the ref command.
func Ref() *cli.Command {
	return &cli.Command{
		Name:      "ref",
		Usage:     "compute the action_ref of a JSON tuple",
		UsageText: "counterfoil ref [FILE] [--profile v1|v2|timestamp-ms] [--lenient]",
		Description: `Reads a tuple from FILE or stdin, and prints its action_ref as other
implementations compute it. A tuple has exactly action_type, agent_id, scope
and timestamp; in the profile timestamp-ms, an integer timestamp_ms takes the
place of timestamp.
A tuple that the profile does not allow gives OUT_OF_PROFILE_DOMAIN, the cause,
and exit code 2.

Example:
  echo '{"agent_id":"billing","action_type":"charge","scope":"order-7",
         "timestamp":"2026-05-23T00:00:00.000Z"}' | counterfoil ref`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "profile", Value: "v1", Usage: "the `PROFILE`: v1, v2 or timestamp-ms"},
			&cli.BoolFlag{Name: "lenient", Usage: "allow text outside ASCII and an empty scope, as older implementations do"},
		},
		Action: runRef,
	}
}

func runRef(c *cli.Context) error {
	profile := strings.ToLower(c.String("profile"))
	if !slices.Contains([]string{"v1", "v2", "timestamp-ms"}, profile) {
		return shell.Usage(c, "--profile must be v1, v2 or timestamp-ms, not %.32q", profile)
	}
	if c.NArg() > 1 {
		return shell.Usage(c, "give at most one FILE")
	}
	tuple, err := shell.Read(cmp.Or(c.Args().First(), "-"), func(r io.Reader) ([]byte, error) {
		return text.ReadAll(text.NewReader(r), maxTuple, "the tuple")
	})
	if err != nil {
		return err
	}
	ref, err := actionRef(tuple, profile, c.Bool("lenient"))
	if err != nil {
		return fmt.Errorf("OUT_OF_PROFILE_DOMAIN: %w", err)
	}
	_, err = fmt.Fprintln(c.App.Writer, ref)
	return err
}

func actionRef(tuple []byte, profile string, lenient bool) (string, error) {
	canonical, err := canon.Transform(tuple)
	if err != nil {
		return "", err
	}
	p, err := preimage(canonical, profile)
	if err != nil {
		return "", err
	}
	if lenient { // the text is not checked, but the time still is
		p = receipt.Preimage{Scope: "any", Timestamp: p.Timestamp}
	}
	if _, err := p.Ref(); err != nil {
		return "", err
	}
	if profile == "v2" {
		return foreign.RefV2(canonical), nil
	}
	return canon.Sum(canonical), nil
}

// preimage checks the members of a tuple, and returns it as v1 would hold it.
func preimage(canonical []byte, profile string) (p receipt.Preimage, err error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(canonical, &members) != nil {
		return p, errors.New("the tuple must be a JSON object")
	}
	fields := map[string]*string{"action_type": &p.Type, "agent_id": &p.Agent, "scope": &p.Scope, "timestamp": &p.Timestamp}
	if profile == "timestamp-ms" {
		var ms int64
		if canon.Decode(members["timestamp_ms"], &ms) != nil || ms < 0 {
			return p, errors.New("timestamp_ms must be a whole number of milliseconds, not below 0")
		}
		p.Timestamp = "1970-01-01T00:00:00.000Z" // the integer has been judged in its place
		delete(members, "timestamp_ms")
		delete(fields, "timestamp")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if fields[name] == nil {
			return p, fmt.Errorf("a tuple of the profile %s has no member %.64q", profile, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if members[name] == nil {
			return p, fmt.Errorf("%s is missing", name)
		}
		if canon.Decode(members[name], fields[name]) != nil {
			return p, fmt.Errorf("%s must be a string", name)
		}
	}
	return p, nil
}
