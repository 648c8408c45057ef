package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

// These tests run the manual's commands that need an outsider who misbehaves, or
// one that only a Go test can start.

// block returns the page's code block that holds a line, with each old text in pairs replaced.
func (d *desk) block(page, line string, pairs ...string) string {
	d.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	for i, part := range strings.Split(string(text), "```") {
		if code, ok := strings.CutPrefix(part, "sh\n"); ok && i%2 == 1 && strings.Contains(code, line) {
			return strings.NewReplacer(pairs...).Replace(code)
		}
	}
	d.Fatalf("%s has no block with %q (%v)", page, line, err)
	return ""
}

func (d *desk) needs(programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			d.Skipf("%s is not installed", program)
		}
	}
}

// shell runs a script, and demands an exit code and some text in what it prints.
func (d *desk) shell(want int, part, script string) {
	d.Helper()
	cmd := exec.CommandContext(d.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = d.dir, append([]string{"no_proxy=*"}, d.env...)
	if out, err := cmd.CombinedOutput(); exitCode(err) != want || !strings.Contains(string(out), part) {
		d.Fatalf("%s: got %v, want exit code %d and %q:\n%s", script, err, want, part, out)
	}
}

func TestTheManualOfAnchors(t *testing.T) {
	d := newLog(t)
	d.needs("sh", "jq")
	witness, authority, node := anchortest.StandInWitness(t, d.read("log.pub")), anchortest.OpenSSL("sha256")(t), evmtest.StandIn(t)
	d.write("witness.pub", witness.Key)
	d.write("account.key", evmtest.FundedKey)
	d.env = append(d.env, fmt.Sprint("address=", node.Key.Address()))
	go func() {
		for node.Call(t.Context(), nil, "anvil_mine", "0x1") == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	for _, step := range [][2]string{
		{`counterfoil anchor --witness https://witness.example --witness-key witness.pub`, "by transaction"},
		{`counterfoil verify log.jsonl --key log.pub --witness witness.pub --tsa-root root.pem`, "your evidence covers"},
		{`counterfoil anchor check log.jsonl --key log.pub --evm https://node.example --account "$address"`, "VALID"},
		{`jq -j 'select(.receipt.seq == 2).receipt.anchor.checkpoint' log.jsonl | head -3 > text`, "Verification: OK"},
	} {
		d.shell(0, step[1], d.block("auditors/anchors.md", step[0], "https://witness.example", witness.URL,
			"https://tsa.example", authority.URL, "https://node.example", node.URL, "root.pem", authority.Root))
		d.ok("export --output log.jsonl")
	}
}

// A fault answers in place of the service or the bank, which is next.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

func answers(status int, body string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func losesTheReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// onPosts has the fault from the first to the last POST, counted from 1.
func (f fault) onPosts(first, last int64) fault {
	var posts atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost {
			if n := posts.Add(1); first <= n && n <= last {
				f(w, r, next)
				return
			}
		}
		next.ServeHTTP(w, r)
	}
}

// behind returns the URL of a handler with a fault in front.
func (d *desk) behind(f fault, next http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, next) }))
	d.Cleanup(server.Close)
	return server.URL
}

// A cronJob is the job of http.md, with a service and a bank.
type cronJob struct {
	*desk
	script        string // a line of its pay-one.sh
	service, bank http.Handler
	retries       int // curl waits a second before each
	payments      atomic.Int64
}

// nobody is a port of our own that takes no connection: a client's end of one.
func (j *cronJob) nobody() string {
	server := httptest.NewServer(nil)
	j.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		j.Fatal(err)
	}
	j.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func (j *cronJob) guard(f fault) string { return j.behind(f, j.service) }
func (j *cronJob) pays(f fault) string  { return j.behind(f, j.bank) }

func works(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }

// run runs the job, and demands its exit code, its message, and the payments made so far.
func (j *cronJob) run(service, bank string, exit int, message string, payments int64) {
	j.Helper()
	j.write("pay-invoices.sh", j.block("operators/http.md", "#!/bin/sh\n# pay-invoices.sh"))
	j.write("pay-one.sh", j.block("operators/http.md", j.script, "http://127.0.0.1:8787", service, "https://bank.example", bank, "--retry 3", fmt.Sprint("--retry ", j.retries)))
	j.shell(exit, message, "chmod +x *.sh; ./pay-invoices.sh")
	if j.payments.Load() != payments {
		j.Fatalf("%d payments, want %d", j.payments.Load(), payments)
	}
}

// invoice leaves one row in the file, as a spreadsheet saves it.
func (j *cronJob) invoice(row string) {
	j.write("invoices.csv", "\ufeffinvoice,cents,payee\r\n\r\n"+row)
}

func newCronJob(t *testing.T, script string) *cronJob {
	j := &cronJob{desk: newLog(t), script: script}
	j.needs("sh", "curl", "jq")
	token := j.ok("token create billing --role agent")
	j.write("billing.token", token)
	j.write("billing.header", "Authorization: Bearer "+token)
	address, _ := url.Parse(j.desk.service(""))
	j.service = httputil.NewSingleHostReverseProxy(address)
	j.bank = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if j.payments.Add(1); len(r.Header.Get("Idempotency-Key")) != 32 || r.FormValue("cents") != "4200" || r.FormValue("payee") != "A & B" {
			t.Errorf("the bank got %v %v", r.Header, r.Form)
		}
	})
	return j
}

func TestTheManualOfCron(t *testing.T) {
	for _, script := range []string{"with counterfoil run.", "with curl alone."} {
		t.Run(script, func(t *testing.T) {
			j := newCronJob(t, script)
			service, bank := j.guard(works), j.pays(works)

			j.invoice("1,4200,A & B")
			for _, broken := range []string{j.nobody(), j.guard(answers(500, "")), j.guard(answers(302, "")), j.guard(answers(200, "<html>Log in")),
				j.guard(answers(500, `{"error":{"code":"internal","message":"no"}}`).onPosts(1, 9))} {
				j.run(broken, bank, 1, "", 0)
			}
			j.ok("freeze billing")
			j.run(service, bank, 1, "DENIED", 0)
			j.ok("freeze billing --undo")
			j.run(service, j.nobody(), 1, "curl: (7)", 0)
			j.retries = 1
			j.run(j.guard(fault(losesTheReply).onPosts(1, 1)), bank, 0, "", 1)
			j.retries = 0
			j.run(service, bank, 0, "", 1)
			j.invoice("1,4300,A & B\r\n")
			j.run(service, bank, 1, "CONFLICT", 1)
			j.invoice(`"1",4200,A & B`)
			j.run(service, bank, 1, "not an invoice number", 1)
			j.invoice("5,4200,A & B,a note\n6,4200,\"A & B\"")
			j.run(service, bank, 1, "no quotes", 1)

			for i, f := range []fault{answers(500, ""), answers(302, ""), losesTheReply} {
				j.invoice(fmt.Sprint("2-", i, ",4200,A & B"))
				j.run(service, j.pays(f), 1, "", int64(1+i/2))
				j.run(service, bank, 1, "UNKNOWN", int64(1+i/2))
			}
			j.invoice("3,4200,A & B")
			j.run(j.guard(answers(500, "").onPosts(2, 99)), bank, 1, "succeeded", 3)
			j.run(service, bank, 1, "PENDING", 3)

			j.invoice("4,4200,A & B")
			j.ok("token revoke billing")
			j.run(service, bank, 1, "revoked", 3)
			j.wantValid()
		})
	}
}
