package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

// The help groups commands by who uses them.
const (
	agents    = "Agents"
	operators = "Operators"
	auditors  = "Auditors"
)

// topics put the commands that go together on one line, in the order in which
// people meet them. A command that is not here gets a line of its own.
var topics = [][2]string{
	{"run", "run a command once; a retry gets its recorded output"},
	{"claim, settle", "ask whether to act; record what came of it"},
	{"mcp, x402", "guard an MCP server's tools; record an x402 payment"},

	{"init, key", "make a log (start here); print or rotate its key"},
	{"status, list, show", "see what waits for a person; find actions; read one"},
	{"reconcile, resolve", "end an unknown action: ask the provider, or decide"},
	{"mark", "record that an order arrived, or its funds cleared"},
	{"mandate, freeze", "limit what an agent may do; stop it at once"},
	{"approve, reject", "decide on a claim that waits for approval"},
	{"serve, token", "answer over HTTP, with a console; say who may call"},
	{"anchor", "have a witness, time stamp or blockchain fix the log"},
	{"check, erase", "look for damage; remove arguments and results"},
	{"backup, restore, lift", "copy the log; bring it back; end the hold after that"},

	{"export, checkpoint", "write every receipt; sign the log's size and root"},
	{"prove, cosign", "print one action's evidence; add your signature"},
	{"verify, record", "check evidence offline; print an agent's track record"},
	{"ref, conformance", "compute an action_ref; test another implementation"},
}

// overview lists the commands by who uses them.
func overview(commands []*cli.Command) string {
	rows, left := map[string][][2]string{}, slices.Clone(commands)
	for _, topic := range topics {
		names, group := strings.Split(topic[0], ", "), ""
		left = slices.DeleteFunc(left, func(c *cli.Command) bool {
			if c.Name == names[0] {
				group = c.Category
			}
			return slices.Contains(names, c.Name)
		})
		rows[group] = append(rows[group], topic)
	}
	for _, c := range left {
		rows[c.Category] = append(rows[c.Category], [2]string{c.Name, c.Usage})
	}
	var tables []string
	for _, group := range []string{agents, operators, auditors} {
		for i := range rows[group] {
			rows[group][i][0] = fmt.Sprintf("%-21s", rows[group][i][0]) // one column for all three
		}
		tables = append(tables, shell.Table(group+":", rows[group]))
	}
	return strings.Join(tables, "\n")
}
