package report

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func payment(agent, amount, currency string, day int, state receipt.Status, replays int64) statement.Dated {
	return statement.Dated{Time: time.Date(2026, 6, 1+day, 12, 0, 0, 0, time.UTC), Action: &receipt.Action{State: state, Replays: replays,
		Intent: receipt.Intent{Agent: agent, Scope: agent, Payment: &receipt.Payment{Amount: amount, Currency: currency}}}}
}

func render(t *testing.T, name string, f *Figures) string {
	t.Helper()
	var out strings.Builder
	if err := (&Page{Report: &verify.Report{Valid: true, Verdict: verify.Valid, Name: name}, Figures: f}).Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSums(t *testing.T) {
	var f Figures
	refund := payment("a", "100", "USD", 1, receipt.Succeeded, 0)
	refund.Intent.Reverses = "r"
	for _, p := range []statement.Dated{
		payment("a", "9007199254740993", "USD", 0, receipt.Succeeded, 0), payment("b", "250", "USD", 2, receipt.Succeeded, 3), refund,
		payment("b", "500", "JPY", 2, receipt.Succeeded, 0), payment("b", "777", "USD", 2, receipt.Unknown, 0), payment("b", "888", "USD", 2, receipt.Failed, 0),
	} {
		f.Add(p)
	}
	page := render(t, "shop", &f)
	for _, want := range []string{"<span>$90,071,992,547,412.43</span>", "<span>¥500</span>", "2026-06-03, b: $2.50", "$7.50 not paid again", ">$1.00<", ">$7.77<"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s", want)
		}
	}
	_, style, _ := strings.Cut(page, "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	if hash := sha256.Sum256([]byte(style)); !strings.Contains(html.UnescapeString(page), "'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'") {
		t.Error("the policy does not allow the style sheet")
	}
}

func TestTextStaysText(t *testing.T) {
	const markup = "\"><script>\u202e"
	var f Figures
	for _, state := range []receipt.Status{receipt.Succeeded, receipt.Disputed, receipt.Pending} {
		f.Add(payment(markup, "1", markup, 0, state, 1))
	}
	if page := render(t, markup, &f); strings.Contains(page, "<script") || strings.Contains(page, "\u202e") || !strings.Contains(page, "&lt;script&gt;") {
		t.Error(page)
	}
}

func TestStaysSmall(t *testing.T) {
	var f Figures
	states, long := []receipt.Status{receipt.Succeeded, receipt.Unknown, receipt.Disputed}, strings.Repeat("x", 200)
	for i := range 60_000 {
		f.Add(payment(fmt.Sprint(i%2999, long), "100", fmt.Sprint("T", i%7), i%3001, states[i%3], int64(i%5)))
	}
	if page := render(t, "shop", &f); len(page) > 400<<10 || !strings.Contains(page, "And 19,950 more.") || !strings.Contains(page, "all other agents") {
		t.Errorf("%d bytes", len(page))
	}
}
