package mcp

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func referenceServers(t *testing.T) string {
	dir := os.Getenv("COUNTERFOIL_MCP_SERVERS")
	if dir == "" {
		t.Skip("COUNTERFOIL_MCP_SERVERS is not set; see .ci/setup.d")
	}
	return dir
}

func reference(t *testing.T, name, arg string) Server {
	server, err := Start([]string{"node", filepath.Join(referenceServers(t), "server-"+name, "dist", "index.js"), arg}, io.Discard)
	logtest.Must(t, err)
	return server
}

func TestFilesystemServer(t *testing.T) {
	dir, log := t.TempDir(), logtest.New(t)
	path := filepath.Join(dir, "f")
	session := connect(t, log, reference(t, "filesystem", dir), nil)
	holds := func(text string) {
		t.Helper()
		use(t, session, "read_text_file", fmt.Sprintf(`{"path":%q}`, path), `"text":"`+text+`"`)
	}
	edit := fmt.Sprintf(`{"path":%q,"edits":[{"oldText":"A","newText":"A+"}]}`, path)
	use(t, session, "edit_file", edit, "ENOENT", "!UNKNOWN")
	for _, text := range []string{"A", "B", "A"} {
		use(t, session, "write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, path, text), "!isError")
		holds(text)
	}
	use(t, session, "edit_file", edit, "!replay", "!isError")
	use(t, session, "edit_file", edit, "replay", "structuredContent")
	holds("A+")
	for _, action := range states(t, log, receipt.Succeeded, receipt.Succeeded, receipt.Succeeded, receipt.Succeeded) {
		if action.Intent.Type == "edit_file" {
			use(t, session, "edit_file", string(jsonval.Encode(jsonval.AsObject([]byte(edit)).With(toolrule.RepeatArgument, action.Ref))), "!replay")
		}
	}
	holds("A++")
}

func TestEverythingServer(t *testing.T) {
	log, progress := logtest.New(t), make(chan bool, 10)
	session := connect(t, log, reference(t, "everything", "stdio"), &sdk.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { progress <- true },
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "decline"}, nil
		},
	})
	use(t, session, "echo", `{"message":"hi"}`, "Echo: hi")
	use(t, session, "echo", `{"message":"hi"}`, "!replay")
	prompts, err := session.ListPrompts(t.Context(), nil)
	logtest.Must(t, err)
	contains(t, string(jsonval.Encode(prompts)), "simple-prompt")
	_, err = session.CallTool(t.Context(), &sdk.CallToolParams{Name: "trigger-long-running-operation",
		Meta: sdk.Meta{"progressToken": "p"}, Arguments: map[string]any{"duration": 0.01, "steps": 1}})
	logtest.Must(t, err)
	<-progress
	use(t, session, "trigger-elicitation-request", "{}", "declined", "!replay")
	use(t, session, "trigger-elicitation-request", "{}", "declined", "replay")
	states(t, log, receipt.Succeeded)
}

// The TypeScript client checks every message against its schema, our own task handle too.
func TestEverythingServerTask(t *testing.T) {
	log := logtest.New(t)
	contains(t, typescript(t, log, reference(t, "everything", "stdio"), `
		for (const round of ["first", "second"])
			for await (const m of client.experimental.tasks.callToolStream({ name: "simulate-research-query", arguments: { topic: "tea" } }))
				if (m.result || m.error) console.error(round, m.result?._meta["counterfoil/status"], m.error ?? m.result.content[0].text.slice(0, 120));`),
		"first undefined # Research Report: tea", "second SKIP Counterfoil: "+replayLabel+"\n# Research Report")
	states(t, log, receipt.Succeeded)
}

// typescript runs a script with the TypeScript SDK's client in front of a proxy, and returns its stderr.
func typescript(t *testing.T, log *logtest.Log, server Server, script string) string {
	client := exec.CommandContext(t.Context(), "node", "--input-type=module", "-e", `
		import { Client } from "@modelcontextprotocol/sdk/client/index.js";
		import { StdioServerTransport as Stdio } from "@modelcontextprotocol/sdk/server/stdio.js";
		const client = new Client({ name: "test", version: "1" });
		await client.connect(new Stdio());
		await client.listTools();
		`+script+`
		process.exit();`)
	client.Dir = referenceServers(t)
	in, _ := client.StdoutPipe()
	out, _ := client.StdinPipe()
	printed, _ := client.StderrPipe()
	logtest.Must(t, client.Start())
	serve(t, in, out, server, options(t, log, ""))
	text, _ := io.ReadAll(printed)
	if err := client.Wait(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return string(text)
}

// The client holds structured content to the output schema, which allows no other members.
func TestEveryPartOfAReplaySaysSo(t *testing.T) {
	dir, log := t.TempDir(), logtest.New(t)
	path := filepath.Join(dir, "f")
	logtest.Must(t, os.WriteFile(path, []byte("A"), 0o600))
	edit := func(from, to, more string) string {
		return fmt.Sprintf(`r = await client.callTool({ name: "edit_file", arguments: { path: %q, edits: [{ oldText: %q, newText: %q }], %s } });`, path, from, to, more)
	}
	typescript(t, log, reference(t, "filesystem", dir), "let r;"+edit("A", "B", "")+edit("B", "A", ""))
	parts := typescript(t, log, reference(t, "filesystem", dir), "let r;"+edit("A", "B", "dryRun: false")+
		`for (const part of [...r.content, r.structuredContent]) console.error(JSON.stringify(part));`)
	contains(t, parts, `"content":"`+"```diff")
	for part := range strings.Lines(parts) {
		contains(t, part, "replay", "did not run")
	}
}

func TestTheTypeScriptSDKsRefusalsHaveFailed(t *testing.T) {
	log := logtest.New(t)
	session := connect(t, log, reference(t, "everything", "stdio"), nil)
	for range 2 {
		use(t, session, "gzip-file-as-resource", `{"name":[]}`, "MCP error -32602: Input validation error", "!UNKNOWN")
		use(t, session, "absent", "{}", "not found", "!UNKNOWN")
		use(t, session, "simulate-research-query", `{"topic":"tea"}`, "requires task augmentation", "!UNKNOWN")
	}
	states(t, log, receipt.Failed, receipt.Failed, receipt.Failed)
}
