//go:build unix

package manual

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	errMissing = errors.New("missing")
	exits      = regexp.MustCompile(`#.*\bexits (?:with )?(\d+)`)
	// A page that uses one of these is skipped without it.
	optional  = regexp.MustCompile(`(?m)(?:^|[\s(])(curl|git|jq|node|npm|openssl|python3|ssh-keygen) `)
	ports     atomic.Int32
	firstPort = rand.IntN(12000) // apart from another run of this test
)

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// commands splits a block where bash would, so that each command's status is seen.
func commands(b block) (all []passage) {
	next := passage{line: b.line}
	for line := range strings.Lines(b.text) {
		next.text += line
		if strings.HasSuffix(line, "\\\n") {
			continue
		}
		if said, err := exec.Command("bash", "-n", "-c", next.text).CombinedOutput(); err == nil && len(said) == 0 {
			all = append(all, next)
			next = passage{line: next.line + strings.Count(next.text, "\n")}
		}
	}
	if next.text != "" {
		all = append(all, next)
	}
	return all
}

// script turns the page into calls of the functions in testdata/shell.sh.
func (p *page) script() (script string) {
	for i, b := range p.blocks {
		step := func(command passage, output string) {
			status := "0"
			if m := exits.FindStringSubmatch(command.text); m != nil {
				status = m[1]
			}
			for _, m := range optional.FindAllStringSubmatch(command.text, -1) {
				script += "needs " + m[1] + "\n"
			}
			script += fmt.Sprintf("_prepare %d %s %s\n", command.line, status, quote(command.text))
			// Not in a function, which would change what 'declare' and 'set --' do.
			script += fmt.Sprintf("eval \"$_command\" >>\"$_STATE/%s\" 2>&1; _expect $?\n", output)
		}
		own, after := strconv.Itoa(i)+".out", "marks.out"
		if command := b.marks["before"]; command != "" {
			step(passage{command, b.line}, "marks.out")
		}
		if name := b.marks["file"]; name != "" {
			script += fmt.Sprintf("_save %d %s %s\n", b.line, quote(name), quote(b.text))
		}
		if b.runs() {
			for _, command := range commands(b) {
				step(command, own)
			}
		} else {
			after = own
		}
		if command := b.marks["after"]; command != "" {
			step(passage{command, b.line}, after)
		}
	}
	return script
}

// freePort stays below the ports that the system hands out, so that no other test is given it meanwhile.
func freePort() string {
	for {
		port := strconv.Itoa(20000 + (firstPort+int(ports.Add(1)))%12000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// environment has nothing of the user's that the programs read, and sends what would leave the machine to trap.
func environment(state, trap string) []string {
	env := append([]string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + state + "/home", "TMPDIR=" + state, "USER=reader", "TZ=UTC",
		"REPO=" + root, "TESTDATA=" + testdata, "_STATE=" + state,
		"PORT=" + freePort(), "PORT2=" + freePort(), "PORT3=" + freePort(), "PORT4=" + freePort(),
		"http_proxy=" + trap, "https_proxy=" + trap, "no_proxy=127.0.0.1,localhost", "COUNTERFOIL_STRIPE_URL=" + trap,
		"GOPROXY=off", "PIP_NO_INDEX=1", "npm_config_offline=true", "PYTHONDONTWRITEBYTECODE=1",
	}, goEnv...)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "COUNTERFOIL_") {
			env = append(env, "_OUTER_"+variable)
		}
	}
	return env
}

// run follows the page in a shell, keeping its files in the folder state.
func (p *page) run(ctx context.Context, state string) error {
	script := p.script()
	if script == "" {
		return nil
	}
	setup := filepath.Join(testdata, p.name()+".sh")
	if _, err := os.Stat(setup); err == nil {
		script = ". " + quote(setup) + "\n" + script
	}
	script = ". \"$TESTDATA/shell.sh\"\n" + script + ": >\"$_STATE/finished\"\n"
	if err := os.WriteFile(state+"/script", []byte(script), 0o600); err != nil {
		return err
	}
	var strayed atomic.Value
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		strayed.Store(r.Method + " " + r.RequestURI)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer trap.Close()
	err := runShell(ctx, state, environment(state, trap.URL))

	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(state, name)) // no file, nothing printed
		return string(text)
	}
	line, _ := strconv.Atoi(read("line"))
	if request := strayed.Load(); request != nil {
		return p.fault(line, fmt.Errorf("%s has no stand-in", request))
	}
	if missing := read("missing"); missing != "" {
		return fmt.Errorf("%s is %w", missing, errMissing)
	}
	if _, unfinished := os.Stat(state + "/finished"); unfinished != nil {
		printed := read("shell.out") + read("marks.out")
		for i := range p.blocks {
			printed += read(strconv.Itoa(i) + ".out")
		}
		return p.fault(line, errors.Join(fmt.Errorf("the shell stopped at %s\n%s", read("command"), printed), err))
	}
	for i, b := range p.blocks {
		if printed := read(strconv.Itoa(i-1) + ".out"); b.language == "output" && !b.excused() && !isOutput(b.text, printed) {
			return p.fault(b.line, fmt.Errorf("the real output is:\n%s", printed))
		}
	}
	return nil
}

func runShell(ctx context.Context, state string, env []string) error {
	out, err := os.Create(state + "/shell.out")
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "script")
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = state, env, out, out
	// A session of its own has no terminal to ask, and one id for all that the page starts.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := shell.Start(); err != nil {
		return err
	}
	defer func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }()
	return errors.Join(shell.Wait(), ctx.Err())
}
