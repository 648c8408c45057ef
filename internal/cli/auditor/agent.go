package auditor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil/counterfoil/keys"
)

func startAgentKeys(r *run) error {
	given := map[string][]keys.Public{}
	for _, arg := range r.StringSlice("agent-key") {
		agent, loaded, err := parseAgentKey(arg)
		if err != nil {
			return fmt.Errorf("--agent-key: %w", err)
		}
		given[agent] = append(given[agent], loaded...)
	}
	r.opts.AgentKeys = given
	r.onEnd(func(res *result) error {
		var lines []string
		for _, agent := range slices.Sorted(maps.Keys(given)) {
			if _, err := r.audit.Rules().TrackRecord(agent); err == nil {
				lines = append(lines, agent+": nothing was authorized or reported without a signature by your keys")
			} else {
				lines = append(lines, agent+": the log has no such agent, so your keys checked nothing; is that its name?")
			}
		}
		res.add("", nil, "Agents' signatures", lines...)
		return nil
	})
	return nil
}

// parseAgentKey tries each "=" in turn, because both a name and a key in base64 may hold one.
func parseAgentKey(arg string) (agent string, loaded []keys.Public, err error) {
	for i := 1; i < len(arg); i++ {
		if arg[i] != '=' {
			continue
		}
		found, loadErr := keys.LoadPublic(arg[i+1:])
		if loadErr == nil {
			return arg[:i], found, nil
		}
		err = cmp.Or(err, loadErr)
	}
	return "", nil, cmp.Or(err, errors.New("give the agent's name, an equals sign and its public key"))
}
