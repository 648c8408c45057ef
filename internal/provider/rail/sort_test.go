package rail_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/provider/rail"
)

func TestWhatAReplyProves(t *testing.T) {
	once, twice, retry := rail.Sent{Times: 1}, rail.Sent{Times: 2}, rail.Sent{Times: 1, Retry: true}
	const bare = `{"error":{"type":"invalid_request_error","message":"no"}}`
	for _, c := range []struct {
		status int
		body   string
		sent   rail.Sent
		want   string
	}{
		{200, `{"id":"re_1","status":"succeeded","amount":5,"currency":"usd"}`, twice, "succeeded"},
		{200, `{"id":"tr_1","amount":5,"currency":"usd"}`, once, "succeeded"},
		{200, `{"id":"re_1","status":"failed"}`, once, "declined"},
		{200, `{"id":"re_1","status":"a new word"}`, once, "unknown"},
		{200, `{"id":"pi_1","status":"requires_capture"}`, once, "unknown"},
		{200, `{"id":"tu_1","status":"succeeded"}`, once, "unknown"},
		{200, `<html>`, once, "unknown"},
		{302, ``, once, "unknown"},
		{429, `{"error":{"code":"rate_limit"}}`, once, "failed rate_limit"},
		{429, `{"error":{"code":"rate_limit"}}`, twice, "unknown rate_limit"},
		{402, `{"error":{"code":"card_declined"}}`, twice, "declined card_declined"},
		{403, `{"error":{"code":"action_blocked"}}`, once, "failed action_blocked"},
		{403, `{"error":{"code":"approval_required"}}`, once, "unknown approval_required"},
		{403, `<html>`, once, "unknown"},
		{400, bare, once, "failed"},
		{400, bare, retry, "unknown approval_required"},
		{400, `{"error":{"message":"An approval request is pending."}}`, once, "unknown approval_required"},
		{400, `{"error":{"param":"amount"}}`, retry, "failed"},
		{400, `{"error":{"type":"idempotency_error"}}`, once, "unknown"},
		{409, bare, once, "unknown"},
		{500, bare, once, "unknown stored_500"},
		{504, `<html>`, once, "unknown"},
	} {
		v := load(t, "stripe").Sort(&rail.Reply{Status: c.status, Body: []byte(c.body)}, c.sent)
		if got := strings.TrimSpace(string(v.Status) + " " + v.Code); got != c.want {
			t.Errorf("%d %s, sent %+v: got %s, want %s", c.status, c.body, c.sent, got, c.want)
		}
	}
	replayed := &rail.Reply{Status: 400, Header: http.Header{"Idempotent-Replayed": {"true"}}, Body: []byte(bare)}
	if v := load(t, "stripe").Sort(replayed, twice); v.Status != "declined" {
		t.Errorf("a replayed 400 is %s", v.Status)
	}
	if v := load(t, shopFile).Sort(&rail.Reply{Status: 422, Body: []byte(`{"name":"DUPLICATE"}`)}, once); v.Status != "unknown" || !v.Exists {
		t.Errorf("a repeat's 422 is %+v", v)
	}
}

func TestNoSecretIsKept(t *testing.T) {
	body := `{"id":"pi_1","status":"succeeded","amount":12345678901234567890,"currency":"usd","client_secret":"pi_1_secret_x",` +
		`"next_action":{"url":"https://hooks.example/?s=pi_1_secret_x"},"invoices":[{"confirmation_secret":{"client_secret":"y_secret"}}]}`
	kept := string(load(t, "stripe").Sort(&rail.Reply{Status: 200, Body: []byte(body)}, rail.Sent{Times: 1}).Result)
	if strings.Contains(kept, "secret_x") || strings.Contains(kept, "y_secret") || !strings.Contains(kept, "12345678901234567890") {
		t.Errorf("the result is %s", kept)
	}
}
