package report

import (
	"crypto/sha256"
	_ "embed" // for the page and its style
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/verify"
)

const (
	maxCharts    = 4
	maxAgentRows = 15
)

var (
	//go:embed page.html
	source string
	//go:embed page.css
	styleSheet string
)

// A Page is what the report shows.
type Page struct {
	*verify.Report
	Filter     audit.Filter
	Exceptions *audit.Summary
	// Figures is nil if the log did not pass, as they would be no evidence.
	Figures *Figures
	Tally   *statement.Tally
	Notes   []Note
}

// A Note is a further section, in plain lines.
type Note struct {
	Title string
	Lines []string
	First bool // it stands before the exceptions
}

type view struct {
	*Page
	*Figures
	Style     template.CSS
	StyleHash string
	Spends    []spendView
	Saved     []string
	Uncounted int64
}

type spendView struct {
	Currency string
	Total    agentRow
	Agents   []agentRow
	Chart    *chart
}

type agentRow struct {
	Name, Paid, Refunded string
	Payments             int64
	Colour               int
}

// Write writes the page.
func (p *Page) Write(w io.Writer) error {
	t, err := template.New("").Funcs(template.FuncMap{
		"text": clip, "count": count, "amount": actionAmount, "findings": firstOf[statement.Finding], "lines": firstOf[string],
		"exceptions": firstOf[*audit.Exception], "more": more,
		"when": func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	}).Parse(source)
	if err != nil {
		return err
	}
	style := strings.ReplaceAll(styleSheet, "\r", "") // as a browser does before it hashes
	hash := sha256.Sum256([]byte(style))
	v := &view{Page: p, Figures: p.Figures, Style: template.CSS(style), StyleHash: base64.StdEncoding.EncodeToString(hash[:])}
	if p.Figures != nil {
		v.addSpends()
	}
	return t.Execute(w, v)
}

func (v *view) addSpends() {
	v.Uncounted = v.uncounted
	for i, s := range v.busiest() {
		if i >= maxListed {
			v.Uncounted += s.payments
			continue
		}
		shown := spendView{Currency: money.Name(s.currency), Total: s.row("Total", s.currency)}
		if i < maxCharts {
			shown.Chart = newChart(s)
			for rank, a := range s.top(maxAgentRows) {
				row := a.row(agentName(a.name), s.currency)
				row.Colour = colourOf(rank, a.name)
				shown.Agents = append(shown.Agents, row)
			}
		}
		if v.Spends = append(v.Spends, shown); s.saved.Sign() > 0 {
			v.Saved = append(v.Saved, amountText(&s.saved, s.currency))
		}
	}
}

func (t *total) row(name, currency string) agentRow {
	row := agentRow{Name: name, Payments: t.payments, Paid: amountText(&t.paid, currency)}
	if t.refunded.Sign() > 0 {
		row.Refunded = amountText(&t.refunded, currency)
	}
	return row
}

// clip shortens text from the log, and escapes the control characters (such as a
// right-to-left override) with which it could disguise the text around it.
func clip(limit int, s string) string {
	s = text.Safe(s)
	if short := fmt.Sprintf("%.*s", limit, s); short != s {
		return short + "…"
	}
	return s
}

func agentName(name string) string {
	if name == others {
		return "all other agents"
	}
	return clip(60, name)
}

// amountText formats an amount. It leaves out an unknown token's long name, which the table's heading gives.
func amountText(amount *big.Int, currency string) string {
	if _, known := money.Decimals(currency); !known && len(currency) > 12 {
		currency = ""
	}
	return clip(120, money.Format(amount.String(), currency))
}

func actionAmount(a statement.Dated) string {
	if a.Intent.Payment == nil {
		return ""
	}
	return clip(120, money.Format(a.Money()))
}

func count(n int64) string { return money.Grouped(strconv.FormatInt(n, 10)) }

func firstOf[T any](all []T) []T { return all[:min(len(all), maxListed)] }

// more says how many a list leaves out. all is an integer of any type.
func more(all any, shown int) string {
	if n, _ := strconv.ParseInt(fmt.Sprint(all), 10, 64); n > int64(shown) {
		return "And " + count(n-int64(shown)) + " more."
	}
	return ""
}
