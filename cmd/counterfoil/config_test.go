package main

import (
	"testing"
)

func TestServeTakesItsFlagsFromAFile(t *testing.T) {
	d := newLog(t)
	for file, want := range map[string]string{
		"listen: 127.0.0.1:0\nrat: 5\n": `line 2: there is no setting "rat" (did you mean rate?)`,
		"tokens:\n":                     `line 1: "tokens" needs a value`,
		"rate: 5\nrate: 6\n":            "rate",
		"listen = \"127.0.0.1:0\"\n":    "as 'name: value'",
		"rate: 5\n---\nopen: true\n":    "line 2: a second document",
		"config: other.yaml\n":          "no setting",
		"reconcile-every: 30\n":         "takes a span with its unit",
	} {
		d.write("serve.yaml", file)
		_, said := d.exits(2, "serve --listen 127.0.0.1:0 --config serve.yaml")
		d.wantIn(said, want)
	}

	// The line wins over the file, and the file over the environment.
	d.write("serve.yaml", "\ufeff# settings\r\nlog: "+d.path("log")+"\r\nlisten: nowhere\r\nopen: true\r\n")
	d.env = append(d.env, "COUNTERFOIL_LOG="+d.path("no log"))
	d.as(d.service("--config serve.yaml"), "").ok("claim --agent a --type t --scope s")
}
