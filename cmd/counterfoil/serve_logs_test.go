package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// tenant makes a log in the folder "logs", and returns its operator's token.
func (d *desk) tenant(name string, flags ...string) string {
	d.write(name+".pub", d.ok("init --log logs/"+name, flags...))
	return strings.TrimSpace(d.ok("token create ops --role operator --log logs/" + name))
}

// account gives a log a Stripe account of its own.
func (d *desk) account(name string) *stripetest.Fake {
	fake := stripetest.New(d.T, func() time.Time { return time.Now().Add(time.Minute) })
	d.write("logs/"+name+"/settings.yaml", "stripe-url: "+fake.URL+"\nSTRIPE_API_KEY: "+stripetest.Key+"\nflight-time: 0s\nlookup-lag: 0s\n")
	return fake
}

func TestEachLogIsReconciledAnchoredAndToldOfWithNoCall(t *testing.T) {
	d, authority := newDesk(t), anchortest.StandInAuthority(t)
	refs := map[string]string{}
	for _, name := range []string{"paid", "unpaid", "bare"} {
		d.tenant(name)
		refs[name] = d.member(d.ok("claim "+stripePayment+"--lease 1ms --log logs/"+name), "action_ref")
	}
	d.account("paid").Add(stripetest.Object{Amount: 4200, Ref: refs["paid"]})
	d.account("unpaid")
	serve := d.command("serve --logs logs --max-open-logs 1 --listen 127.0.0.1:0 --console-url https://pay.example --tsa "+authority.URL+" --notify-exec", "cat >> told")
	d.serving(serve)
	d.await("the chores", func() bool {
		return strings.Count(d.read("stderr"), `"msg":"reconciled"`) == 2 && strings.Contains(d.read("told"), "https://pay.example/logs/bare/actions/"+refs["bare"])
	})
	d.await("the anchor", func() bool { return strings.Contains(d.ok("export --log logs/bare"), `"kind":"anchor"`) })
	if _ = serve.Process.Signal(syscall.SIGTERM); serve.Wait() != nil {
		t.Errorf("serve said %s", d.read("stderr"))
	}
	for name, state := range map[string]string{"paid": "succeeded", "unpaid": "failed", "bare": "unknown"} {
		d.wantIn(d.ok("list --json --log logs/"+name), `"state":"`+state+`"`)
	}
}

func TestALogIsNeverAskedAboutInAnothersAccount(t *testing.T) {
	d := newDesk(t)
	d.tenant("acme")
	ref := d.member(d.ok("claim "+stripePayment+"--lease 1ms --log logs/acme"), "action_ref")
	d.account("acme").Add(stripetest.Object{Amount: 4200, Ref: ref})
	for _, flags := range []string{"--exec true", "--provider stripe", "--signer key.pem", "--evm http://127.0.0.1:1"} {
		_, stderr := d.exits(2, "serve --logs logs --listen 127.0.0.1:0 "+flags)
		d.wantIn(stderr, "settings.yaml")
	}
	d.withStripe() // some other account, which has no such payment
	_, stderr := d.exits(2, "serve --logs logs --listen 127.0.0.1:0")
	d.wantIn(stderr, "settings.yaml")
	d.wantIn(d.ok("reconcile --log logs/acme "+ref), "matched")
}

func TestALogsSettingsAreItsOwn(t *testing.T) {
	d := newDesk(t)
	slow, plain := d.tenant("slow"), d.tenant("plain")
	d.write("logs/slow/settings.yaml", "rate: 0.001\n")
	d.write("serve.yaml", "logs: logs\n")
	address := d.service("--config serve.yaml")
	status := func(name, secret string) int {
		resp, err := http.Get(strings.Replace(address, "://", "://"+secret+"@", 1) + "/logs/" + name + "/v1/key")
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
		return resp.StatusCode
	}
	if got := [...]int{status("slow", slow), status("slow", slow), status("plain", plain), status("plain", plain)}; got != [...]int{200, 429, 200, 200} {
		t.Errorf("the statuses are %v", got)
	}
	d.write("logs/slow/settings.yaml", "listen: 127.0.0.1:1\n")
	d.await("the new settings", func() bool { return status("slow", slow) == 503 })
	d.wantIn(d.read("stderr"), `line 1: a log has no setting \"listen\"`)
	d.as(address+"/logs/plain", plain).ok("claim " + payment)
}

//nolint:bodyclose // page closes each
func TestTheConsoleKeepsToItsLog(t *testing.T) {
	d := newDesk(t)
	secret, _ := d.tenant("acme"), d.tenant("acme-2")
	ref := d.member(d.ok("claim --log logs/acme --agent bot --type pay --lease 1ms --scope", ` href="/elsewhere`), "action_ref")
	address := d.service("--logs logs")
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	page := func(resp *http.Response, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		return string(body)
	}
	absent := strings.ReplaceAll(page(browser.Get(address+"/logs/absent")), "absent", "acme-2")
	action := page(browser.PostForm(address+"/logs/acme/login", url.Values{"token": {secret}, "next": {"/actions/" + ref}}))
	d.wantIn(action, "href=&#34;/elsewhere")
	if got := page(browser.Get(address + "/logs/acme-2")); got != absent {
		t.Errorf("another log's page is %s", got)
	}
	d.wantIn(page(browser.PostForm(address+"/logs/acme-2/login", url.Values{"token": {secret}})), "That is not an operator")
	links := regexp.MustCompile(`="(/[^"]*)"`)
	for _, shown := range []string{action, page(browser.Get(address + "/logs/acme")), page(browser.Get(address + "/logs/acme/overview"))} {
		d.wantIn(shown, "Log out")
		for _, link := range links.FindAllStringSubmatch(shown, -1) {
			if !strings.HasPrefix(link[1], "/logs/acme/") {
				t.Errorf("a link leaves the log: %s", link[1])
			}
		}
	}
	d.wantIn(page(browser.PostForm(address+"/logs/acme/logout", url.Values{"proof": {regexp.MustCompile(`name="proof" value="(\w+)"`).FindStringSubmatch(action)[1]}})), `action="/logs/acme/login"`)
}

func TestOneLogIsRestoredWhileTheServiceRuns(t *testing.T) {
	d := newDesk(t)
	secret := d.tenant("acme")
	d.ok("backup --log logs/acme --with-key acme.backup")
	acme := d.as(d.service("--logs logs")+"/logs/acme", secret)
	acme.ok(runPayment + "-- provider")
	if err := os.Rename(d.path("logs/acme"), d.path("aside")); err != nil {
		t.Fatal(err)
	}
	d.ok("restore acme.backup --log logs/acme")
	d.write("logs/acme/tokens.jsonl", d.read("aside/tokens.jsonl"))
	d.await("the restored log", func() bool { return exitCode(acme.command("claim "+payment).Run()) == 82 })
}

func TestAnyNodeAnswersForAnyLogInADatabase(t *testing.T) {
	_, database, err := pgtest.New(t).Database()
	if err != nil {
		t.Fatal(err)
	}
	d := newDesk(t)
	secrets := map[string]string{"acme": d.tenant("acme", "--database", database), "bolt": d.tenant("bolt", "--database", database)}
	_, stderr := d.exits(2, "init --log elsewhere/acme --database", database)
	if d.wantIn(stderr, "copy its folder"); exists(d.path("elsewhere/acme")) {
		t.Error("a second folder was made for the log")
	}
	d.exits(2, "init --log logs/Acme --database", database)
	d.ok("key rotate --log logs/acme")
	if err := os.CopyFS(d.path("copy"), os.DirFS(d.path("logs"))); err != nil {
		t.Fatal(err)
	}
	for _, node := range []string{d.service("--logs logs"), d.service("--logs copy --max-open-logs 1")} {
		for name, secret := range secrets {
			d.as(node+"/logs/"+name, secret).ok(runPayment + "-- provider")
		}
		d.as(node+"/logs/acme", secrets["bolt"]).exits(2, "list")
	}
	d.wantCharges(2)
	d.ok("backup --log logs/acme --with-key acme.backup")
	_, stderr = d.exits(2, "restore acme.backup --log again/acme --database", database+"&log=acme-3")
	d.wantIn(stderr, "backup --final")
	d.ok("restore acme.backup --log later/acme-2 --database", database)
	d.ok("backup --log logs/acme --final --with-key final.backup")
	_, stderr = d.exits(2, "restore final.backup --log again/acme --database", database+"&log=acme-3")
	d.wantIn(stderr, `"acme-2"`)
	d.ok("backup --log later/acme-2 --final --with-key second.backup")
	d.ok("restore second.backup --log again/acme --database", database+"&log=acme-3")
	d.ok("check --repair --log later/acme-2")
	d.ok("export --log later/acme-2 --output log.jsonl")
	d.ok("verify log.jsonl --key acme.pub")
}
