package console

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this folder")

type browser struct {
	*rig
	tab context.Context
	url string
}

func newBrowser(t *testing.T, adjust ...func(*chain.Options)) *browser {
	program := os.Getenv("COUNTERFOIL_CHROMIUM")
	if program == "" {
		t.Skip("set COUNTERFOIL_CHROMIUM to the browser's path")
	}
	b := &browser{rig: newRig(t, adjust...)}
	server := httptest.NewServer(b.node)
	t.Cleanup(server.Close)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	// The sandbox cannot start as root, and the browser sees only our pages.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoSandbox)...)
	t.Cleanup(cancel)
	b.tab, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b.url = server.URL
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.tab, steps...))
}

// load takes a step that leads to a page, and returns that page's text.
func (b *browser) load(step chromedp.Action[chromedp.Void]) string {
	b.Helper()
	_, err := chromedp.RunResponse(b.tab, step)
	b.must(err)
	return b.eval("document.body.innerText")
}

func (b *browser) visit(path string) string { return b.load(chromedp.Navigate(b.url + path)) }

func (b *browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
	b.must(err)
	return value
}

func (b *browser) logIn() string {
	return b.load(chromedp.SendKeys(chromedp.CSS("[name=token]"), b.secrets["on-call"]+"\r"))
}

func TestBrowserResolvesAndApproves(t *testing.T) {
	b := newBrowser(t)
	const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`
	b.mandate(receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAbove: "5000"})
	lost, large := pay("bot", "<u>pay</u>", markup, 4200, "USD", "<u>shop</u>\u202e"), pay("bot", "pay", markup+"2", 9000, "USD", "shop")
	lost.Args, large.Args = map[string]string{"note": "<u>lost</u>"}, map[string]string{"note": "</pre><u>large</u>"}
	a := b.unknown(lost)
	b.log.Advance(time.Minute)
	b.request(large)
	asText := func(page string, parts ...string) {
		t.Helper()
		b.wantInOrder(page, parts...)
		if b.eval(`document.querySelector("main img, u, script")`) != "null" || strings.Contains(page, "\u202e") {
			t.Errorf("an agent's text became markup in\n%s", page)
		}
	}

	// The link of a notification leads through the login to its page.
	b.wantInOrder(b.visit("/actions/"+a.Ref), "Log in")
	asText(b.logIn(), `$42.00 to <u>shop</u>\u202e`, markup, "<u>lost</u>")
	asText(b.visit("/actions"), markup)
	asText(b.visit("/"), markup, "Resolve", markup, "Review")
	if b.eval("document.cookie") != "" || b.eval("getComputedStyle(document.querySelector('header')).display") != "flex" {
		t.Error("a script can read the cookie, or the policy blocks the style sheet")
	}

	b.load(chromedp.Click(chromedp.CSS(".queue .button")))
	b.do(chromedp.Focus(chromedp.CSS("#ask")))
	page := b.load(chromedp.KeyEvent("\t \tseen at the <u>bank</u>\tch_1\r")) // by keyboard alone
	asText(page, "has succeeded", "the next that needs you", "$90.00")
	asText(b.visit("/actions/"+a.Ref), "Resolved as succeeded", "by on-call", "ch_1", "seen at the <u>bank</u>")
	b.log.Expect(lost, chain.Skip)

	b.visit("/")
	asText(b.load(chromedp.Click(chromedp.CSS(".queue .button"))), "$90.00", markup, "</pre><u>large</u>")
	b.wantInOrder(b.load(chromedp.Click(chromedp.CSS("[value=approved]"))), "Approved until")
	asText(b.visit("/actions/"+b.log.Expect(large, chain.Proceed).Ref), "Approval requested", "Approved", "by on-call")
	b.look("approved")
	b.wantInOrder(b.visit("/"), "Nothing needs you")
	b.log.Verified()
}

func TestBrowserVerifiesAPacket(t *testing.T) {
	b := newBrowser(t)
	a := b.unknown(pay("bot", "pay", "<u>order</u>", 4200, "USD", "shop"))
	b.visit("/overview")
	b.logIn()
	key := b.eval(`document.querySelector("pre").innerText`)
	b.visit("/actions/" + a.Ref)
	packet := b.as("audit").get(200, b.eval(`document.querySelector("a[download]").pathname`))
	for _, c := range []struct{ packet, verdict, text string }{
		{packet, "Valid", "<u>order</u>"},
		{strings.ReplaceAll(packet, `"4200"`, `"4201"`), "Invalid", "packet.json"},
	} {
		path := filepath.Join(t.TempDir(), "packet.json")
		b.must(os.WriteFile(path, []byte(c.packet), 0o600))
		b.visit("/verify")
		b.eval(fmt.Sprintf(`document.getElementById("key").value = %q`, key))
		b.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}), chromedp.Click(chromedp.CSS("#form button")),
			chromedp.WaitVisible(chromedp.CSS(".verdict")))
		result := b.eval(`document.getElementById("result").innerText`)
		if !strings.HasPrefix(result, c.verdict+"\n") || !strings.Contains(result, c.text) {
			t.Errorf("want %s with %q, got\n%s", c.verdict, c.text, result)
		}
		b.look("verify-" + strings.ToLower(c.verdict))
	}
}

func TestBrowserFitsEveryPageToAPhone(t *testing.T) {
	b := newBrowser(t)
	b.visit("/")
	b.look("login")
	b.logIn()
	pages := map[string]string{"needs": "/", "actions": "/actions", "decisions": "/decisions", "mandates": "/mandates", "overview": "/overview", "verify": "/verify"}
	for name, path := range pages {
		b.visit(path)
		b.look(name + "-empty")
	}
	a, request := b.month()
	alike := b.goOn()
	b.visit("/") // a month is longer than a session
	b.logIn()
	delete(pages, "verify")
	pages["action"], pages["request"], pages["problem"] = "/actions/"+a.Ref, "/requests/"+request.ID, "/no-such-page"
	pages["look-alike"], pages["mandate"], pages["agent"], pages["search"] = "/requests/"+alike.ID, "/mandate?id=research", "/agent?name=billing", "/actions?id=friday"
	for name, path := range pages {
		b.visit(path)
		b.look(name)
	}
	b.visit("/?select=all")
	b.do(chromedp.Click(chromedp.CSS("[value=failed]")), chromedp.SendKeys(chromedp.CSS("textarea"), "Not on the statement"))
	b.wantInOrder(b.click("#resolve-all"), "have a warning")
	b.look("selection")
}

// goOn adds to a month what version 2 and the newer pages show, and returns a look-alike's request.
func (b *browser) goOn() receipt.Request {
	b.issue(receipt.Mandate{ID: "research", Agent: "planner", Currency: "USD", Period: "day", PeriodBudget: "50000", MayDelegate: true})
	for i, name := range []string{"flights", "hotels"} {
		b.issue(receipt.Mandate{ID: name, Parent: "research", Agent: "planner/" + name, Budget: "40000"})
		b.paid(pay("planner/"+name, "data.buy", "report:"+name, 9000+i*11000, "USD", "datahub"))
	}
	b.issue(receipt.Mandate{ID: "hotels-tokyo", Parent: "hotels", Agent: "planner/hotels/tokyo", Uses: 5})
	refund := pay("support", "refund.issue", "call:7001", 6_100_000, usdc, "api.example")
	refund.Agent, refund.Reverses = "crawler", b.paid(pay("crawler", "api.call", "call:7001", 56_100_000, usdc, "api.example")).Ref
	b.paid(refund)
	second, err := keys.Generate()
	b.must(err)
	_, _, alike := b.dinner(second)
	p := b.as("on-call")
	p.decide(303, alike, "pending", "approved", "Two teams are staying late")
	p.decide(303, b.request(pay("support", "refund.issue", "order:88390", 30000, "USD", "cus_4400")), "pending", "rejected", "It was refunded by hand")
	p.post(303, "/agent?name=billing", "control", "freeze", "reason", "It retries in a loop")
	return alike
}

func (b *browser) click(selector string) string {
	return b.load(chromedp.Click(chromedp.CSS(selector)))
}

func TestBrowserShowsATrial(t *testing.T) {
	b := newBrowser(t, func(o *chain.Options) { o.Watch = true })
	b.trial()
	b.visit("/")
	b.wantInOrder(b.logIn(), "trial log", "would have stopped")
	b.look("trial")
}

func TestBrowserClearsSixtyUnknownPayments(t *testing.T) {
	b := newBrowser(t)
	var all []receipt.Action
	for i := range 60 {
		if all = append(all, b.unknown(pay("billing", "invoice.pay", fmt.Sprint("order:", 88200+i), 4200, "USD", "acme"))); i%3 == 0 {
			b.hold(all[i], fmt.Sprint("ch_", i), "4200")
		}
	}
	// A step is one click, or the typing of one field. The provider holds 20, and it is too early to rule out the rest.
	var page string
	click := func(selector string) func() { return func() { page = b.click(selector) } }
	tick := func(selector string) func() { return func() { b.do(chromedp.Click(chromedp.CSS(selector))) } }
	steps := []func(){
		func() { b.visit("/") },
		func() { b.logIn() },
		click("#select-all"),
		click("#ask-all"),
		func() {
			b.wantInOrder(page, "about 60: 20 succeeded, 0 failed, and 40 still open")
			tick("[value=failed]")()
		},
		func() {
			b.do(chromedp.SendKeys(chromedp.CSS("textarea"), "The bank says that it\rreceived none of these"))
		},
		click("#resolve-all"),
		func() { b.wantInOrder(page, "40 of the 40 have a warning"); tick("[name=despite]")() },
		click("#resolve-all"),
	}
	for _, step := range steps {
		step()
	}
	b.wantInOrder(page, "40 resolved as failed", "Nothing needs you")
	for i, a := range all {
		b.wantState(a.Ref, map[bool]receipt.Status{true: receipt.Succeeded, false: receipt.Failed}[i%3 == 0])
	}
	b.load(chromedp.SendKeys(chromedp.CSS(".find input"), "88231\r"))
	b.wantInOrder(b.click(".lead a"), "order:88231", "Resolved as failed", "says that it\nreceived none")
	b.log.Verified()
}

func (b *browser) look(name string) {
	for _, width := range []int64{360, 1200} {
		b.do(chromedp.EmulateViewport(width, 640))
		if b.eval("document.documentElement.scrollWidth > innerWidth") != "false" {
			b.Errorf("%s scrolls sideways at %d pixels", name, width)
		}
		if *screenshots == "" {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			b.must(err)
			picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
			b.must(err)
			b.must(os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
		}
	}
}
