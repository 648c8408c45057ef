package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// serving starts a service, and returns the line that it prints when it is ready.
func (d *desk) serving(cmd *exec.Cmd) string {
	stdout, _ := cmd.StdoutPipe()
	cmd.Stderr = d.messages()
	d.start(cmd)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		d.Fatalf("serve said %s", d.read("stderr"))
	}
	return line
}

// service runs a service until the test ends, and returns its URL.
func (d *desk) service(flags string) string {
	serve := d.command("serve --listen 127.0.0.1:0 " + flags)
	url := d.member(d.serving(serve), "url")
	d.Cleanup(func() { _ = serve.Wait() })
	return url
}

// as returns the desk of someone who has only a URL and a token.
func (d *desk) as(url, token string) *desk {
	return &desk{d.T, d.dir, append([]string{}, append(d.env, "COUNTERFOIL_LOG="+url, "COUNTERFOIL_TOKEN="+token, "SSL_CERT_FILE=cert.pem")...)}
}

func TestCommandsThroughAServiceWithTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is for Linux")
	}
	d := newLog(t)
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	d.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	d.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	serve := d.command("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem")
	url := d.member(d.serving(serve), "url")
	d.wantIn(url, "https://")
	secret := d.ok("token create billing --role agent")
	agent, operator := d.as(url, secret), d.as(url, d.ok("token create ops --role Operator"))

	agent.exits(3, runPayment+"-- provider exit:3")
	resolve := "resolve " + agent.only().Ref + " --status succeeded --reason seen"
	agent.exits(2, resolve)
	operator.ok(resolve + " --actor alice")
	agent.ok(runPayment + "-- provider exit:3")
	d.wantCharges(1)
	d.wantIn(agent.ok("show --json", d.only().Ref), `"actor":"ops (alice)"`)
	operator.wantValid()

	d.ok("token revoke billing")
	_, stderr := agent.exits(2, "list")
	d.wantIn(stderr, "COUNTERFOIL_TOKEN")
	_ = serve.Process.Signal(syscall.SIGTERM)
	if err := serve.Wait(); err != nil || strings.Contains(d.read("stderr"), strings.TrimSpace(secret)) {
		t.Errorf("serve ended with %v, and logged %s", err, d.read("stderr"))
	}
}

func TestAClaimOverHTTPAsksTheServicesProvider(t *testing.T) {
	d := newLog(t)
	keyless := &desk{d.T, d.dir, append([]string{}, d.env...)}
	fake := d.withStripe()
	agent := keyless.as(d.service("--reconcile-every 1h"), d.ok("token create billing --role agent"))
	ref := d.member(agent.ok("claim "+stripePayment+"--lease 1ms"), "action_ref")
	agent.exits(82, "claim "+stripePayment)
	fake.Add(stripetest.Object{Amount: 4200, Ref: ref})
	answer, _ := agent.exits(80, "claim "+stripePayment)
	d.wantIn(answer, `"provider_id":"pi_1"`)
}

func TestSidecarEndsWithItsParent(t *testing.T) {
	d := newLog(t)
	sidecar := d.command("serve --sidecar")
	stdin, _ := sidecar.StdinPipe()
	line := d.serving(sidecar)
	parent := d.as(d.member(line, "url"), d.member(line, "token"))
	parent.ok("claim " + payment)
	parent.exits(2, "export")
	d.exits(81, "claim "+payment)
	if _ = stdin.Close(); sidecar.Wait() != nil || d.read("stderr") != "" {
		t.Errorf("the sidecar said %s", d.read("stderr"))
	}
	_, stderr := d.exits(2, "serve --open --listen :0")
	d.wantIn(stderr, "loopback")
}
