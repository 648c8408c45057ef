package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"counterfoil-verify": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: writeExports, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// "exits N ARG..." runs the program, which must exit with N.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			got := "exit status 0"
			if err := ts.Exec("counterfoil-verify", args[1:]...); err != nil {
				got = err.Error()
			}
			if got != "exit status "+args[0] {
				ts.Fatalf("%s, want %s", got, args[0])
			}
		},
	}})
}

func writeExports(env *testscript.Env) error {
	key, noon := forge.Key("true"), time.Date(2026, 5, 23, 12, 0, 0, 0, time.UTC)
	genesis := forge.Genesis("shop", key, noon)
	charge := forge.Authorization(receipt.Intent{Agent: "billing", Type: "charge", Scope: "order-7"}, noon)
	log := forge.New(key, genesis, charge, forge.Outcome(charge, receipt.Succeeded))
	env.Setenv("KEY", genesis.Key)
	env.Setenv("OTHER_KEY", forge.Genesis("shop", forge.Key("other"), noon).Key)
	for name, data := range map[string][]byte{
		"log.pub":        []byte(genesis.Key + "\r\n"),
		"log.jsonl":      log.Export(),
		"log.checkpoint": log.Checkpoint(),
		"older.jsonl":    forge.New(key, genesis, charge).Export(),
		"edited.jsonl":   bytes.ReplaceAll(log.Export(), []byte("succeeded"), []byte("failed")),
		"newer.jsonl":    forge.New(key, genesis, receipt.Receipt{V: 2, Kind: "future"}).Export(),
		"steering.jsonl": forge.New(key, forge.Genesis("shop\u202e", key, noon)).Export(),
	} {
		if err := os.WriteFile(filepath.Join(env.WorkDir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
