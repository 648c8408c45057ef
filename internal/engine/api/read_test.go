package api

import (
	"encoding/json"
	"reflect"
	"testing"
)

// Whatever the strict reader takes, encoding/json reads alike.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`{"agent_id":"a\"\\","id":"\u00e9","args":[{"]":"}"},null,1e3],"payment":{"amount":"1","up_to":true},"lease_ms":5}`,
		` { "args" : null , "context" : { } } `, `{"args":-1.5}`, `{"tagged":false}`, `7`, `[]`, `{"id":{}}`, `{"wait_ms":"1"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var ours, theirs Claim
		_ = ReadKnown(data, new(Draft))
		if Read(data, &ours) != nil || !json.Valid(data) {
			return
		}
		if err := json.Unmarshal(data, &theirs); err != nil || !reflect.DeepEqual(ours, theirs) {
			t.Errorf("we read %+v, and encoding/json %+v (%v)", ours, theirs, err)
		}
	})
}
