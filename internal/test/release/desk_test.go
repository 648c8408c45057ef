package release

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
)

const root = "../../.."

// The test binary is also the provider that is guarded.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"provider": provider}) }

// provider does as its arguments say.
func provider() {
	for _, step := range os.Args[1:] {
		verb, value, _ := strings.Cut(step, ":")
		n, _ := strconv.Atoi(value)
		switch verb {
		case "say":
			fmt.Println(value)
		case "cat":
			_, _ = io.Copy(os.Stdout, os.Stdin)
		case "bytes":
			fmt.Print(strings.Repeat("x", n))
		case "exit":
			os.Exit(n)
		case "die":
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
		case "mcp":
			server := mcp.NewServer(&mcp.Implementation{Name: "provider"}, nil)
			for _, name := range []string{"mail", "pay", "remind"} {
				server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "did " + name}}}, nil
				})
			}
			_ = server.Run(context.Background(), &mcp.StdioTransport{})
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// need skips a test that cannot run, unless its list or files were asked for.
func need(t *testing.T, met bool, otherwise string) {
	t.Helper()
	if !met && (Recording() || *keep != "") {
		t.Fatal(otherwise)
	} else if !met {
		t.Skip(otherwise)
	}
}

// tool runs a program on the source, from a folder of the checkout.
func tool(t *testing.T, dir string, words ...string) string {
	t.Helper()
	// go test keeps a result until a file that the test itself looked at changes.
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".git" || entry.Name() == "node_modules" {
			return skipFolder(entry)
		}
		_, _ = os.Stat(path)
		return nil
	}))
	var stderr strings.Builder
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stderr = filepath.Join(root, dir), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", words, err, &stderr)
	}
	return string(out)
}

func skipFolder(entry fs.DirEntry) error {
	if entry != nil && entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func goList(t *testing.T, args ...string) string {
	return tool(t, ".", append([]string{"go", "list"}, args...)...)
}

// The programs are built once for the tests that run them.
func TestPrograms(t *testing.T) {
	bin := t.TempDir()
	tool(t, ".", "go", "build", "-ldflags=-s -w", "-o", bin, "./cmd/...")
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Run("PromisedExitCodes", testExitCodes)
	t.Run("Kept", testKept)
}

// A desk is a folder in which the programs run, with none of the user's settings.
type desk struct {
	*testing.T
	dir, log string
	gateways map[string]*server // those that run, by command line
}

func newDesk(t *testing.T) *desk {
	return &desk{T: t, dir: t.TempDir(), log: "log", gateways: map[string]*server{}}
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) read(name string) string {
	d.Helper()
	data, err := os.ReadFile(d.path(name))
	must(d, err)
	return string(data)
}

func (d *desk) write(name, text string) {
	d.Helper()
	must(d, os.WriteFile(d.path(name), []byte(text), 0o600))
}

// command takes a line whose words hold no spaces. A first word that is not a program is counterfoil's.
func (d *desk) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	if words[0] != "counterfoil-verify" {
		words = append([]string{"counterfoil"}, words...)
	}
	cmd := exec.CommandContext(d.Context(), words[0], words[1:]...)
	cmd.Dir = d.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.dir, "XDG_STATE_HOME=" + d.path("state"), "COUNTERFOIL_LOG=" + d.log, "COUNTERFOIL_ACTOR=test",
		"COUNTERFOIL_RAIL_SECRET=sk_test_kept"}
	if slices.Contains(words, "--logs") { // which takes no one log's settings
		cmd.Env = cmd.Env[:3]
	}
	return cmd
}

func (d *desk) run(line, stdin string) (stdout, stderr string, code int) {
	d.Helper()
	var out, said strings.Builder
	cmd := d.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &said
	if err := cmd.Run(); cmd.ProcessState == nil {
		d.Fatal(err)
	}
	return out.String(), said.String(), cmd.ProcessState.ExitCode()
}

func (d *desk) exits(want int, line string) string {
	d.Helper()
	out, said, code := d.run(line, "")
	if code != want {
		d.Fatalf("%s: exit code %d, want %d\n%.2000s%s", line, code, want, out, said)
	}
	return out
}

func (d *desk) ok(line string) string {
	d.Helper()
	return d.exits(0, line)
}

func (d *desk) member(object, name string) string {
	d.Helper()
	var members map[string]any
	must(d, json.Unmarshal([]byte(object), &members))
	value, ok := members[name].(string)
	if !ok {
		d.Fatalf("no %s in %s", name, object)
	}
	return value
}

// serve starts the service. Its notifications come out of the channel.
func (d *desk) serve() (url string, notified <-chan string, stop func(os.Signal)) {
	events := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		event, _ := io.ReadAll(r.Body)
		events <- string(event)
	}))
	d.Cleanup(hook.Close)
	s := d.listen("serve --console-url http://127.0.0.1 --notify-url " + hook.URL)
	return s.url, events, s.stop
}

// A server is a command that listens.
type server struct {
	url  string
	stop func(os.Signal)
}

func (d *desk) listen(line string) *server {
	var said bytes.Buffer
	cmd := d.command(line + " --listen 127.0.0.1:0")
	out, err := cmd.StdoutPipe()
	must(d, err)
	cmd.Stderr = &said
	must(d, cmd.Start())
	ready, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		d.Fatal(cmd.Wait(), said.String())
	}
	return &server{d.member(ready, "url"), func(signal os.Signal) {
		must(d, cmd.Process.Signal(signal))
		if err := cmd.Wait(); signal != os.Kill {
			must(d, err)
		}
	}}
}

// A call is one that a user makes, and would make again as a retry.
type call struct {
	Line  string `json:"line,omitzero"`  // a command line
	Tool  string `json:"tool,omitzero"`  // the tool to call, if that line is a proxy's
	Route string `json:"route,omitzero"` // or else where to post, with the agent's token
	Token string `json:"token,omitzero"` // the file of another token
	// Gateway is the command line of a gateway, to post to in place of the service.
	Gateway string            `json:"gateway,omitzero"`
	Header  map[string]string `json:"header,omitzero"`
	Input   string            `json:"input,omitzero"`
	Answer  string            `json:"answer"` // a pattern for all that a retry prints, and then its code
}

func (d *desk) call(c call, url string) string {
	d.Helper()
	switch {
	case c.Tool != "":
		session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(d.Context(), &mcp.CommandTransport{Command: d.command(c.Line)}, nil)
		must(d, err)
		defer func() { _ = session.Close() }()
		result, err := session.CallTool(d.Context(), &mcp.CallToolParams{Name: c.Tool, Arguments: json.RawMessage(c.Input)})
		must(d, err)
		printed, err := json.Marshal(result)
		must(d, err)
		return string(printed)
	case c.Route != "":
		token := cmp.Or(c.Token, "agent.token")
		if c.Gateway != "" {
			url, token = d.gateway(c.Gateway), "gateway.token"
		}
		request, err := http.NewRequest(http.MethodPost, url+c.Route, strings.NewReader(c.Input))
		must(d, err)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(d.read(token)))
		for name, value := range c.Header {
			request.Header.Set(name, value)
		}
		reply, err := http.DefaultClient.Do(request)
		must(d, err)
		defer func() { _ = reply.Body.Close() }()
		printed, err := io.ReadAll(reply.Body)
		must(d, err)
		return fmt.Sprintf("%s%s%d", reply.Header.Get("Counterfoil-Status"), printed, reply.StatusCode)
	}
	out, _, code := d.run(c.Line, c.Input)
	return fmt.Sprint(out, code)
}
