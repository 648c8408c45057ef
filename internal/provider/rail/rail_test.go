package rail_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/provider/rail"
)

func load(t testing.TB, nameOrFile string) *rail.Rail {
	t.Helper()
	r, err := rail.Load(nameOrFile)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

const shopFile = "testdata/shop.json"

func shopText(t testing.TB) string {
	data, err := os.ReadFile(shopFile)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestACopyOfABuiltInRailReadsTheSame(t *testing.T) {
	for _, name := range rail.Names() {
		source, _ := rail.Source(name)
		file := filepath.Join(t.TempDir(), "Copy.json")
		// As Notepad saves it.
		if err := os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(string(source), "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		builtin, copied := load(t, strings.ToUpper(name)), load(t, file)
		if copied.Name != name || strings.Join(copied.Describe(), "\n") != strings.Join(builtin.Describe(), "\n") {
			t.Errorf("the copy of %s is %s, with %q", name, copied.Name, copied.Describe())
		}
	}
	if _, err := rail.Builtin(shopFile); err == nil {
		t.Error("Builtin read a file")
	}
}

func TestAFaultInARailIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{`"plus"`, `"Plus"`, `routes[0] has the member "Plus"`},
		{`"units": "major",`, `"units": "major"`, "line 6 is not JSON"},
		{`"units": "major"`, `"units": "major", "units": "minor"`, "units"},
		{`"units": "major"`, `"units": null`, "units is null"},
		{`"units": "major"`, `"units": "cents"`, "units must be one of"},
		{`"units": "major",`, ``, "an amount needs the rail's units"},
		{`"life": "6h"`, `"life": 6`, "key.life must be a time"},
		{`, "life": "6h"`, ``, "a key needs its life"},
		{`"free_text": "note"`, `"free_text": "tip"`, "tip cannot be both money and free text"},
		{`"free_text": "note"`, `"headers": "authorization"`, "cannot be passed on"},
		{`"free_text": "note"`, `"upstream": "http://shop.example"`, "must be an https URL"},
		{`"status": "422", "when": {"name": "DUPLICATE"}, "means": "exists"`, `"status": "5xx", "means": "refused"`, "only a 4xx"},
		{`"kind": "order"`, `"kind": "orders"`, `routes[0]: there is no kind "orders"`},
		{`"currency": ["items[].price.currency", "tip.currency"],`, ``, "an amount needs a currency"},
		{`"items[].price.value"`, `"items[0].price.value"`, "is not a place"},
		{`"object": "path:id"`, `"object": "path:order"`, "no pattern has {order}"},
		{`"POST /keys"`, `"POST /orders/7/refund"`, "routes[2]: POST /orders/7/refund is never reached"},
		{`"POST /keys"`, `"GET /keys"`, "is not a pattern"},
		{`"mode": "refuse"`, `"mode": "pass", "amount": "a"`, "only a guarded route has money"},
		{`, "cursor": "cursor"`, ``, "a list needs paging.cursor"},
		{`"max": 40`, `"max": 20`, "at least 32"},
	} {
		text := strings.Replace(shopText(t), c[0], c[1], 1)
		if _, err := rail.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestAMissingAddressIsNamed(t *testing.T) {
	if _, err := load(t, shopFile).Connect("", "id:secret", nil); err == nil || !strings.Contains(err.Error(), "--upstream") {
		t.Errorf("got %v", err)
	}
}

func TestRefusalsHaveTheProvidersShape(t *testing.T) {
	for _, c := range []struct {
		rail   string
		kind   rail.Refusal
		status int
		body   string
	}{
		{"stripe", rail.Conflict, 400, `{"error":{"code":"c","message":"say \"{code}\"","type":"idempotency_error"}}`},
		{"stripe", rail.Waiting, 409, `{"error":{"code":"c","message":"say \"{code}\"","type":"api_error"}}`},
		{shopFile, rail.Denied, 422, `{"message":"say \"{code}\"","name":"c","status":422}`},
	} {
		reply := load(t, c.rail).Refuse(c.kind, "c", `say "{code}"`)
		if reply.Status != c.status || string(reply.Body) != c.body || c.rail == "stripe" && reply.Header.Get("Stripe-Should-Retry") != "false" {
			t.Errorf("%s: got %d %s", c.kind, reply.Status, reply.Body)
		}
	}
}

func FuzzRail(f *testing.F) {
	f.Add([]byte(shopText(f)))
	f.Add([]byte(`{"name":"a","credential":{"header":"K"},"units":"minor","routes":[{"match":"POST /*","amount":"[].a","currency":"=USD"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := rail.Parse(data)
		if err != nil {
			return
		}
		// Whatever passes the check must be safe to use.
		r.Describe()
		r.Refuse(rail.Denied, "c", "m")
		for _, rt := range r.Routes {
			method, path, _ := strings.Cut(strings.NewReplacer("{", "", "}", "", "*", "x").Replace(rt.Match[0]), " ")
			for _, body := range []string{order, `[{"a":1}]`, "", "amount=1&currency=usd"} {
				exercise(t, r, method+" "+path, body)
			}
		}
	})
}
