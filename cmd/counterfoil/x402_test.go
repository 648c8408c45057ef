package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// The script is apart from the others because a header holds the time.
func TestX402Script(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/x402", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		token, payee := "0x"+strings.Repeat("a", 40), "0x"+strings.Repeat("b", 40)
		env.Setenv("COUNTERFOIL_LOG", env.WorkDir+"/log")
		env.Setenv("ASSET", "eip155:84532/erc20:"+token)
		env.Setenv("PAYEE", payee)
		for nonce, value := range []string{"1000", "1000", "2000"} {
			payload := fmt.Appendf(nil, `{"x402Version":2,"accepted":{"scheme":"exact","network":"eip155:84532","amount":%[1]q,
				"asset":%[2]q,"payTo":%[3]q,"maxTimeoutSeconds":1800,"extra":{"name":"Test","version":"2"}},
				"payload":{"signature":"0x01","authorization":{"from":"0x%040[4]x","to":%[3]q,"value":%[1]q,
				"validAfter":"0","validBefore":"%[5]d","nonce":"0x%064[6]x"}}}`, value, token, payee, 1, time.Now().Unix()+1800, nonce)
			saved := "\ufeffPayment-Signature: " + base64.StdEncoding.EncodeToString(payload) + "\r\n"
			if err := os.WriteFile(filepath.Join(env.WorkDir, fmt.Sprint("header", nonce)), []byte(saved), 0o600); err != nil {
				return err
			}
		}
		return nil
	}, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"claim": func(ts *testscript.TestScript, _ bool, _ []string) {
			var answer struct{ Claim string }
			ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &answer))
			ts.Setenv("CLAIM", answer.Claim)
		},
	}})
}
