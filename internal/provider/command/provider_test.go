package command

import (
	"testing"

	"github.com/counterfoil/counterfoil/receipt"
)

func TestEvidenceAsScriptsPrintIt(t *testing.T) {
	e, err := parseEvidence([]byte("\ufeff{\r\n\"time\": \"Fri, 25 Dec 2026 12:00:00 GMT\",\r\n" +
		`"records": [{"id": 7, "state": "Succeeded", "amount": 4200, "fee": null, "time": "2026-12-25 11:00"}]}` + "\r\n"))
	if err != nil || e.Time.Hour() != 12 || e.Records[0].ID != "7" || e.Records[0].Amount != "4200" || e.Records[0].State != receipt.Succeeded {
		t.Errorf("got %+v, %v", e, err)
	}
	for _, printed := range []string{"", "null", "{}", "[]", "<html>", `{"records":null}`, `{"record":[]}`, `{"records":[],"error":"down"}`,
		`{"records":[]} {"records":[{}]}`, `{"records":[{}],"records":[]}`, `{"records":[{"refund":"5"}]}`, `{"records":[],"time":"soon"}`} {
		if _, err := parseEvidence([]byte(printed)); err == nil {
			t.Errorf("%s was taken for evidence", printed)
		}
	}
}
