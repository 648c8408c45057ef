package multiclient

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// TestMain lets the test binary act as the other programs. The role is an argument,
// because the proxy keeps some of its environment from its server.
func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch flag.Arg(0) {
	case "program":
		err = goProgram(flag.Arg(1), flag.Arg(2))
	case "server":
		err = mcpServer(flag.Arg(1))
	default:
		for _, variable := range os.Environ() { // no racer may reach its user's log or provider
			if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "COUNTERFOIL_") || strings.HasPrefix(name, "STRIPE_") {
				_ = os.Unsetenv(name)
			}
		}
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// goProgram pays once for each line of stdin, and prints what came of it.
func goProgram(folder, bank string) error {
	log, err := chain.Open(context.Background(), folder, nil)
	if err != nil {
		return err
	}
	fmt.Println(os.Getpid())
	intent := chain.Intent{Agent: "billing", Type: "payment.send", Scope: "invoice:1042",
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD"}, Wait: 300 * time.Millisecond}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		answer, err := log.Do(context.Background(), intent, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			id, err := charge(ctx, bank, a.IdempotencyKey)
			return chain.Outcome{Result: []byte(id)}, err
		})
		if err != nil {
			fmt.Println(strings.ReplaceAll(err.Error(), "\n", "; "))
		} else {
			fmt.Printf("done %s\n", answer.Result)
		}
	}
	return log.Close()
}

// mcpServer knows nothing of the guard.
func mcpServer(bank string) error {
	type order struct {
		Invoice string `json:"invoice"`
		Cents   int    `json:"cents"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "pay"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ order) (*mcp.CallToolResult, any, error) {
		id, err := charge(ctx, bank, "")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: id}}}, nil, err
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // it ends badly when its proxy is killed
	return nil
}

func charge(ctx context.Context, bank, key string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, bank, strings.NewReader(key))
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	id, err := io.ReadAll(resp.Body)
	return string(id), err
}

// A racer has the log open, in the process pid, and is ready to pay.
type racer struct {
	pid int
	// pay returns "done" and the result, a refusal, or gone.
	pay func() string
}

const gone = "its process is gone"

func startGo(t *testing.T, tr *track) racer {
	return startScript(t, exec.CommandContext(t.Context(), tr.self, "program", tr.folder, tr.bank))
}

func startPython(t *testing.T, tr *track) racer {
	cmd := exec.CommandContext(t.Context(), "python3", "-B", "testdata/agent.py", tr.folder, tr.bank, tr.binary)
	cmd.Env = append(os.Environ(), "PYTHONPATH=../../../clients/python/src")
	return startScript(t, cmd)
}

func startScript(t *testing.T, cmd *exec.Cmd) racer {
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = t.Output(), stdin.Close, time.Minute
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	pid, err := strconv.Atoi(lines.Text())
	must(t, err)
	return racer{pid, func() string {
		if _, err := fmt.Fprintln(stdin); err != nil || !lines.Scan() {
			return gone
		}
		return lines.Text()
	}}
}

func startMCP(t *testing.T, tr *track) racer {
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), tr.binary, "mcp", "--log", tr.folder,
		"--agent=billing", "--rules=testdata/rules.json", "--wait=300ms", "--", tr.self, "server", tr.bank)
	cmd.Stderr = t.Output()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "racer"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return racer{cmd.Process.Pid, func() string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: map[string]any{"invoice": "1042", "cents": 4200}})
		if err != nil {
			return gone
		}
		var words []string
		if !result.IsError {
			words = append(words, "done")
		}
		for _, content := range result.Content {
			words = append(words, content.(*mcp.TextContent).Text)
		}
		return strings.Join(words, " ")
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
