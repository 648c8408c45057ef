package release

import (
	"os"
	"regexp"
	"strings"

	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

// A folder of many logs is kept as logs.zip. One of them has its receipts in PostgreSQL,
// and those are in logs.sql. Each log has made the same claim, with a result of its own.

const (
	sameClaim  = `{"action_type": "mail.send", "scope": "welcome"}`
	inDatabase = "cloud"
)

// host makes the logs, and returns the names of their files.
func (a *author) host(server *pgtest.Server) (files []string) {
	a.Logs, files = []string{"acme", "bolt"}, []string{"logs.zip"}
	var url string
	if server != nil {
		a.Logs, url = append(a.Logs, inDatabase), database(a.T, server)
	}
	for _, name := range a.Logs {
		if name == inDatabase {
			a.ok("init --log logs/" + name + " --database " + url)
		} else {
			a.ok("init --log logs/" + name)
		}
		a.write(name+".token", a.ok("token create web --role agent --log logs/"+name))
		files = append(files, name+".token")
	}
	a.write("logs/acme/settings.yaml", "rate: 50\n")
	s := a.listen("serve --logs logs")
	for _, name := range a.Logs {
		claim := a.member(strings.TrimSuffix(a.post(s, name, name, "/v1/claims", sameClaim), "200"), "claim")
		a.post(s, name, name, "/v1/claims/"+claim+"/outcome", `{"status": "succeeded", "result": "to `+name+`"}`)
	}
	s.stop(os.Interrupt)
	if a.pack("logs", "logs.zip"); server == nil {
		return files
	}
	a.write("logs.sql", postgres(a.T, "pg_dump", "--no-owner", "--no-privileges", url))
	return append(files, "logs.sql")
}

func (d *desk) post(s *server, log, tokenOf, route, body string) string {
	return d.call(call{Route: "/logs/" + log + route, Token: tokenOf + ".token", Input: body}, s.url)
}

// hostAgain serves the logs. Each must replay its own result, and only to its own token.
func (r *reader) hostAgain(server *pgtest.Server) {
	if len(r.Logs) == 0 {
		return
	}
	r.unpack("logs.zip", "logs")
	if r.Logs[len(r.Logs)-1] == inDatabase && server == nil {
		r.Logs = r.Logs[:len(r.Logs)-1]
		must(r, os.RemoveAll(r.path("logs/"+inDatabase)))
	} else if r.Logs[len(r.Logs)-1] == inDatabase { // the database has moved, and the log's name in it has not
		url := r.load(server, "logs.sql")
		file := "logs/" + inDatabase + "/database"
		name := regexp.MustCompile(`\blog=\w+`).FindString(r.read(file))
		r.write(file, url+map[bool]string{true: "&", false: "?"}[strings.Contains(url, "?")]+name+"\n")
	}
	s := r.listen("serve --logs logs")
	for i, name := range r.Logs {
		if got := r.post(s, name, name, "/v1/claims", sameClaim); !regexp.MustCompile(skipped + `"to ` + name + `".*\n409$`).MatchString(got) {
			r.Errorf("a retry at %s got %s", name, got)
		}
		if got := r.post(s, name, r.Logs[(i+1)%len(r.Logs)], "/v1/claims", sameClaim); !strings.HasSuffix(got, "401") {
			r.Errorf("at %s, another log's token got %s", name, got)
		}
		if got := r.post(s, name, name, "/v1/claims", `{"action_type": "mail.send", "scope": "upgraded"}`); !strings.HasSuffix(got, "200") {
			r.Errorf("a new action at %s got %s", name, got)
		}
	}
	s.stop(os.Interrupt)
	for _, name := range r.Logs {
		r.ok("check --log logs/" + name)
	}
}
