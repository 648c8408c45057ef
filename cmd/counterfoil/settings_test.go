package main

import (
	"os"
	"testing"
)

// servedOnce has serve --logs open a log, and stops it.
func (d *desk) servedOnce(name string) {
	before := d.read("logs/.served/" + name)
	serve := d.command("serve --logs logs --listen 127.0.0.1:0")
	d.serving(serve)
	d.await("the log's first visit", func() bool { return d.read("logs/.served/"+name) != before })
	_ = serve.Process.Kill()
	_ = serve.Wait()
}

func TestALogAmongManyTakesNoProviderFromTheShell(t *testing.T) {
	d := newDesk(t)
	d.tenant("acme")
	d.ok("claim " + stripePayment + "--lease 1ms --log logs/acme")
	d.servedOnce("acme")
	d.withStripe() // another tenant's account
	for _, command := range []string{"reconcile", "reconcile --provider stripe", "serve --listen 127.0.0.1:0"} {
		_, stderr := d.exits(2, command+" --log logs/acme")
		d.wantIn(stderr, "settings.yaml")
	}
	d.write("logs/acme/settings.yml", "provider: stripe\n")
	_, stderr := d.exits(2, "reconcile --log logs/acme")
	d.wantIn(stderr, "settings.yml is not read")
}

func TestInitRefusesANameThatCouldNotBeServed(t *testing.T) {
	d := newDesk(t)
	d.tenant("acme")
	d.servedOnce("acme")
	_, stderr := d.exits(2, "init --log logs/acme")
	d.wantIn(stderr, "unchanged")
	if err := os.Rename(d.path("logs/acme"), d.path("aside")); err != nil {
		t.Fatal(err)
	}
	_, stderr = d.exits(2, "init --log logs/acme/")
	d.wantIn(stderr, "would allow its payments again")
	_, stderr = d.exits(2, "init --log logs/Bolt")
	d.wantIn(stderr, "cannot name a log")
	d.ok("init --log logs/bolt")
}

func TestATrialLogIsTakenOverOnceUnderAName(t *testing.T) {
	d := newDesk(t)
	d.tenant("acme", "--watch")
	moveTo := func(place string) {
		if err := os.Rename(d.path("logs/acme"), d.path(place)); err != nil {
			t.Fatal(err)
		}
	}
	d.servedOnce("acme")
	moveTo("trial")
	d.ok("init --log logs/acme --from trial")
	d.servedOnce("acme")
	moveTo("real")
	_, stderr := d.exits(2, "init --log logs/acme --from trial")
	d.wantIn(stderr, "would allow its payments again")
}
