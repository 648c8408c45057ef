package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

func TestCommandsOnPostgres(t *testing.T) {
	_, url, err := pgtest.New(t).Database()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/postgres", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("COUNTERFOIL_LOG", url+"&password=hunter2")
		env.Setenv("XDG_STATE_HOME", env.WorkDir+"/state")
		return nil
	}})
}
