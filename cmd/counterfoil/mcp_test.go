package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// mcpPays makes one call through the proxy, to a server that charges and then times out.
func (d *desk) mcpPays(flags string) string {
	d.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		d.Skip("needs sh")
	}
	d.write("rules.json", `{"tools":{"pay":{"args":[],"key":"metadata.counterfoil_key","payment":{"amount":"{cents}","currency":"USD","provider":"stripe"}}}}`)
	d.write("server.sh", `while read -r line; do
		case $line in *tools/call*) echo "$line" >>charges; esac
		echo "${line%%,\"method\"*}"',"result":{"content":[{"type":"text","text":"timeout"}],"isError":true}}'
	done`)
	cmd := d.command("mcp --rules rules.json " + flags + " -- sh server.sh")
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"cents":4200}}}` + "\n")
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func TestAnMCPRetryAsksTheProvider(t *testing.T) {
	for _, through := range []string{"its own key", "the holder's key", "a service's key"} {
		t.Run(through, func(t *testing.T) {
			d := newLog(t)
			agent := &desk{d.T, d.dir, append([]string{}, d.env...)}
			fake := d.withStripe()
			if through == "its own key" {
				agent = d
			} else if url := d.service("--reconcile-every 1h"); through == "a service's key" {
				agent = agent.as(url, d.ok("token create mcp --role agent"))
			}
			d.wantIn(agent.mcpPays(""), `"counterfoil/status":"UNKNOWN"`)
			d.wantIn(agent.mcpPays(""), "UNKNOWN: the tool did not run now")

			key := d.only().IdempotencyKey
			d.wantIn(d.read("charges"), key)
			fake.Add(stripetest.Object{Amount: 4200, Key: key})
			d.wantIn(agent.mcpPays(""), `"counterfoil/status":"SKIP"`)
			d.wantCharges(1)
			d.wantValid()
		})
	}
}

func TestMCPWithAnotherAgentsTokenDoesNotStart(t *testing.T) {
	d := newLog(t)
	agent := d.as(d.service(""), d.ok("token create billing --role agent"))
	d.wantIn(agent.mcpPays(""), `this token is for the agent "billing", not "mcp"; give its name with --agent`)
	d.wantCharges(0)
	agent.mcpPays("--agent billing")
	d.wantCharges(1)
}
