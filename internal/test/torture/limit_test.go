//go:build torture && linux

package torture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
)

// capped returns a log whose processes get 512 MiB of data and 30 s of processor.
// The kernel ends one that takes more, however busy the machine is.
func capped(t *testing.T) (cli, *ledger) {
	c, l := newLog(t)
	c.wrapper = []string{"prlimit", fmt.Sprint("--data=", 512<<20), "--cpu=30"}
	return c, l
}

func refused(t *testing.T, err error, limit string) {
	t.Helper()
	if err == nil || crashed(err) || !strings.Contains(err.Error(), limit) {
		t.Errorf("want a refusal that names %q, got: %v", limit, err)
	}
}

const bodyLimit = 16 << 20

// padded returns a JSON text of an exact size: start, items, spaces and end.
func padded(start string, item func(int) string, end string, size int) []byte {
	data := []byte(start)
	for i := 0; len(data)+len(item(i))+len(end) <= size; i++ {
		data = append(data, item(i)...)
	}
	return append(append(data, end...), bytes.Repeat([]byte(" "), size-len(data)-len(end))...)
}

func TestLimitsOfArguments(t *testing.T) {
	same := func(item string) func(int) string { return func(int) string { return item } }
	nested := func(depth int, inside []byte) []byte {
		return slices.Concat(bytes.Repeat([]byte("["), depth), inside, bytes.Repeat([]byte("]"), depth))
	}
	for _, c := range []struct {
		name, limit string
		size        int
		args        func(size int) []byte
	}{
		{"one string", "16 MiB", bodyLimit, func(n int) []byte { return padded(`"`, same("x"), `"`, n) }},
		{"many numbers", "16 MiB", bodyLimit, func(n int) []byte { return padded(`[`, same("1,"), `1]`, n) }},
		{"many members", "16 MiB", bodyLimit, func(n int) []byte {
			return padded(`{`, func(i int) string { return fmt.Sprintf(`"%07d":0,`, 9999999-i) }, `"":0}`, n)
		}},
		{"deep and large", "16 MiB", bodyLimit, func(n int) []byte { return nested(200, padded(`"`, same("x"), `"`, n-400)) }},
		{"deep", "200", 200, func(n int) []byte { return nested(n, nil) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			log, l := capped(t)
			claim := []string{"claim", "--agent", "a", "--type", "t", "--scope", "s", "--args", "@-"}
			refused(t, second(log.run(c.args(c.size+1), claim...)), c.limit)
			must(t, second(log.run(c.args(c.size), claim...)))
			must(t, second(l.compare(log)))
		})
	}
	t.Run("far past", func(t *testing.T) {
		log, _ := capped(t)
		claim := []string{"claim", "--agent", "a", "--type", "t", "--scope", "s", "--args"}
		refused(t, second(log.run(nil, append(claim, "@"+hole(t, 8<<30))...)), "16 MiB")
		refused(t, second(log.run(nested(bodyLimit/2, nil), append(claim, "@-")...)), "200")
	})
}

// hole returns a file of zeros that takes no room.
func hole(t *testing.T, size int64) string {
	path := filepath.Join(t.TempDir(), "zeros")
	must(t, os.WriteFile(path, nil, 0o600))
	must(t, os.Truncate(path, size))
	return path
}

func TestLimitOfText(t *testing.T) {
	log, l := capped(t)
	for _, field := range []string{"--agent", "--type", "--scope", "--id", "--task", "--payee", "--payer", "--provider"} {
		claim := func(text string) error {
			flags := map[string]string{"--agent": "a", "--type": "t", "--scope": field, "--amount": "1", "--currency": "USD"}
			flags[field] = text
			args := []string{"claim"}
			for name, value := range flags {
				args = append(args, name+"="+value)
			}
			return second(log.run(nil, args...))
		}
		refused(t, claim(strings.Repeat("é", 2048)+"x"), "4 KiB")
		must(t, claim(strings.Repeat("é", 2048)))
	}
	must(t, second(l.compare(log)))
}

func TestLimitOfAReceipt(t *testing.T) {
	log, l := capped(t)
	issue := func(id string, last int) error {
		args := []string{"mandate", "issue", "--agent", "a", "--id", id, "--scope", strings.Repeat("z", last)}
		for i := range 31 {
			args = append(args, "--scope", fmt.Sprintf("%04096d", i))
		}
		return second(log.run(nil, args...))
	}
	must(t, issue("1", 1))
	export, err := log.run(nil, "export")
	must(t, err)
	var line struct{ Receipt json.RawMessage }
	must(t, json.Unmarshal(bytes.Split(export, []byte("\n"))[1], &line))
	room := 128<<10 - len(line.Receipt)
	refused(t, issue("2", room+2), "128 KiB")
	must(t, issue("2", room+1))
	must(t, second(l.compare(log)))
}

func TestLimitOfAResult(t *testing.T) {
	log, l := capped(t)
	for _, size := range []int64{bodyLimit, bodyLimit + 1, 600 << 20}[:length(2, 3)] {
		in := order(fmt.Sprint(size))
		answer, err := log.Claim(t.Context(), in)
		must(t, err)
		must(t, second(log.run(nil, "settle", answer.Claim, "--status", "succeeded", "--result", hole(t, size))))
		replay, err := log.Claim(t.Context(), in)
		if replay.Status != chain.Skip || replay.ResultOmitted != (size > bodyLimit) || replay.ResultOmitted != strings.Contains(replay.Reason, "only the digest") ||
			size <= bodyLimit+1 && replay.ResultDigest != canon.Sum(make([]byte, size)) {
			t.Errorf("%d bytes: %s, omitted %t, %q, %v", size, replay.Status, replay.ResultOmitted, replay.Reason, err)
		}
	}
	must(t, second(l.compare(log)))
}
