package console

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html"
	"html/template"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

//go:embed pages static
var files embed.FS

// Templates escape markup. The log's text also goes through safe or brief, so
// that it cannot hide or reorder what is around it.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"safe":        text.Safe,
		"brief":       func(s string) string { return text.Safe(text.Shorten(s, 80)) },
		"sentence":    func(s string) string { return text.Safe(sentence(s)) },
		"money":       amount,
		"count":       count,
		"lines":       lines,
		"excerpt":     func(s string) string { return text.Safe(text.Shorten(strings.Join(strings.Fields(s), " "), 200)) },
		"paid":        paid,
		"meant":       meant,
		"currency":    money.Name,
		"left":        left,
		"words":       func(code string) string { return strings.ReplaceAll(code, "_", " ") },
		"mandatePath": mandatePath,
		"agentPath":   agentPath,
		"instant":     func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) },
		"cause":       timeline.Cause,
		"clock":       clock,
		"age":         func(now, t time.Time) string { return timeline.Span(now.Sub(t)) },
	}).ParseFS(files, "pages/*.html"))
})

// render sends a page whole, or nothing.
func (v *visit) render(name, title string, data any) error {
	v.Title, v.Page = title, data
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name+".html", v); err != nil {
		return err
	}
	return v.send("text/html; charset=utf-8", v.rebase(out.Bytes()))
}

var ownLink = text.Pattern(` (href|src|action|formaction)="/`)

// rebase puts the base before each of a page's links. The log's text cannot pass for
// one, since the templates escape its quotes.
func (v *visit) rebase(page []byte) []byte {
	if v.base == "" {
		return page
	}
	return ownLink().ReplaceAll(page, []byte(` $1="`+v.base+"/"))
}

func (v *visit) send(contentType string, data []byte) error {
	v.w.Header().Set("Content-Type", contentType)
	v.w.WriteHeader(v.status)
	_, _ = v.w.Write(data) // a visitor who has gone will ask again
	return nil
}

func file(name, contentType string) page {
	return func(v *visit) error {
		data, err := files.ReadFile("static/" + name)
		if err != nil {
			return err
		}
		return v.send(contentType, data)
	}
}

var ownPolicy = text.Pattern(`(?i)<meta\s+http-equiv="Content-Security-Policy"\s+content="([^"]+)"`)

// verifier needs no login: it holds nothing of the log. It carries its own policy,
// for use from disk, to which only a header can add a ban on frames.
func (v *visit) verifier() error {
	data, err := files.ReadFile("static/verify.html")
	if err != nil {
		return err
	}
	found := ownPolicy().FindSubmatch(data)
	if found == nil {
		return errors.New("the verifier's page has no policy")
	}
	own := strings.Join(strings.Fields(html.UnescapeString(string(found[1]))), " ")
	v.w.Header().Set("Content-Security-Policy", strings.TrimSuffix(own, ";")+"; frame-ancestors 'none'")
	// The file itself has no link, as it is also used from disk.
	data = bytes.Replace(data, []byte("</header>"), v.rebase([]byte(` · <a href="/">Back to the console</a></header>`)), 1)
	return v.send("text/html; charset=utf-8", data)
}

func amount(units, currency string) string { return text.Safe(money.Format(units, currency)) }

// left says what remains of a budget, which late evidence can overdraw.
func left(units, currency string) string {
	if over, overdrawn := strings.CutPrefix(units, "-"); overdrawn {
		return amount(over, currency) + " over"
	}
	return amount(units, currency) + " left"
}

func count(n any) string { return money.Grouped(fmt.Sprint(n)) }

// lines is [text.Safe] for prose, in which a line break or a tab is no trick.
func lines(s string) string {
	all := strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.TrimRight(s, "\r\n")), "\n")
	for i := range all {
		all[i] = text.Safe(all[i])
	}
	return strings.Join(all, "\n")
}

// A note is a sentence, with the page that tells more if there is one.
type note struct{ Text, Link string }

// only returns s if the condition holds, and else nothing.
func only(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}

// clock is the console's one way to spell a time.
var clock timeline.Clock = func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05") }

func sentence(s string) string {
	if s != "" && 'a' <= s[0] && s[0] <= 'z' {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	return strings.TrimSuffix(s, ".") + "."
}

// A window is the part of a list that a page shows, with links to the rest.
type window struct {
	From, To, Of   int
	Previous, Next string
}

// window reads the list's page number from the query.
func (v *visit) window(name string, length, size int) window {
	n, _ := strconv.Atoi(v.Field(name))
	n = max(1, min(n, (length+size-1)/size))
	w := window{From: (n - 1) * size, To: min(n*size, length), Of: length}
	if n > 1 {
		w.Previous = v.link(name, int64(n-1))
	}
	if w.To < length {
		w.Next = v.link(name, int64(n+1))
	}
	return w
}

// link returns this page's address with one number changed.
func (v *visit) link(name string, n int64) string {
	query := v.r.URL.Query()
	query.Del("select")
	query.Set(name, strconv.FormatInt(n, 10))
	return v.r.URL.Path + "?" + query.Encode()
}
