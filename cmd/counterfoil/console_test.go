package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"syscall"
	"testing"
)

func TestStatus(t *testing.T) {
	d := newLog(t)
	d.wantIn(d.ok("status --max-wait 0s"), "Nothing needs a person")
	claim := d.ok("claim --agent bot --type pay --amount 4200 --currency USD --scope", "order\x1b[2J")
	d.ok("settle --status unknown", d.member(claim, "claim"))
	d.wantIn(d.ok("status"), "1 unknown, 0 disputed, 0 to approve; at stake: $42.00.")
	stdout, stderr := d.exits(1, "status --max-wait 0s")
	d.wantIn(stdout, `order\x1b[2J`)
	d.wantIn(stderr, "1 waiting")
	stdout, _ = d.exits(1, "status --max-wait 0s --json")
	d.wantIn(stdout, `"overdue":`)
	d.exits(2, "status --log", d.path("mistyped"))
}

func TestServeTellsAPersonAndHasTheirPage(t *testing.T) {
	d := newLog(t)
	secret := strings.TrimSpace(d.ok("token create on-call --role operator"))
	_, stderr := d.exits(2, "serve --listen 127.0.0.1:0 --notify-exec true")
	d.wantIn(stderr, "--console-url")
	_, stderr = d.exits(2, "serve --sidecar --notify-exec true")
	d.wantIn(stderr, "tells nobody")
	serve := d.command("serve --listen 127.0.0.1:0 --console-url http://console.example/ --notify-exec", "cat >> told")
	address := d.member(d.serving(serve), "url")
	ref := d.member(d.ok("claim --agent bot --type pay --lease 1s --scope", "$(touch ran)"), "action_ref")
	d.await("the message", func() bool { return strings.HasSuffix(d.read("told"), "\n") })
	if link := d.member(d.read("told"), "link"); link != "http://console.example/actions/"+ref || exists(d.path("ran")) {
		t.Errorf("told %s", d.read("told"))
	}
	remote, _ := d.as(address, secret).exits(1, "status --max-wait 0s")
	d.wantIn(remote, ref)

	jar, _ := cookiejar.New(nil)
	resp, err := (&http.Client{Jar: jar}).PostForm(address+"/login", url.Values{"token": {secret}, "next": {"/actions/" + ref}})
	if err != nil {
		t.Fatal(err)
	}
	page, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	d.wantIn(string(page), "The lease ended with no outcome.")
	_ = serve.Process.Signal(syscall.SIGTERM)
	if err := serve.Wait(); err != nil {
		t.Error(err)
	}
	d.wantIn(d.read("log/notified.txt"), d.member(d.read("told"), "id"))
}
