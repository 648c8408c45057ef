package anchor

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

var must = logtest.Must

// shop returns a log with one name and key, so that a second is a rewrite of the first.
func shop(t *testing.T, amounts ...string) *logtest.Log {
	l := logtest.New(t, func(o *chain.Options) { o.Name, o.Signer = "shop.example/log", forge.Key("shop") })
	pay(l, amounts...)
	return l
}

func pay(l *logtest.Log, amounts ...string) {
	for _, amount := range amounts {
		l.Report(l.Expect(logtest.Payment("invoice:"+amount, amount), chain.Proceed), receipt.Succeeded)
	}
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

// refused demands that an answer is not kept.
func refused(t *testing.T, l *logtest.Log, target Target, words string) {
	t.Helper()
	before := l.Verified().Receipts
	_, err := target.Send(t.Context(), Held(l.Log))
	if wantError(t, err, words); l.Verified().Receipts != before {
		t.Fatal("the log grew")
	}
}

func witnessOf(w anchortest.Witness) *Witness {
	return get(NewWitness(w.URL, get(attest.LoadWitnesses([]string{w.Key}))))
}

func TestAWitnessRefusesARewrittenLog(t *testing.T) {
	anchortest.EachWitness(t, func(t *testing.T, start anchortest.NewWitness) {
		ctx, l := t.Context(), shop(t, "1")
		outsider := start(t, get(l.Key(ctx)).String())
		w := witnessOf(outsider)
		if held := get(w.Holds(ctx, get(l.Checkpoint(ctx)))); held != 0 {
			t.Fatalf("a new witness holds %d", held)
		}
		get(w.Send(ctx, Held(l.Log)))
		pay(l, "2")
		alias := anchortest.Witness{URL: outsider.URL + "/add-checkpoint", Key: outsider.Key}
		get(witnessOf(alias).Send(ctx, Held(l.Log)))
		// A cosignature is lost, so the log must be told the witness's size.
		lost := errors.New("the process ended")
		calls := 0
		_, err := w.Send(ctx, func(fn func(*chain.Log) error) error {
			if calls++; calls == 2 {
				return lost
			}
			return fn(l.Log)
		})
		if !errors.Is(err, lost) {
			t.Fatal(err)
		}
		pay(l, "3")
		r := get(w.Send(ctx, Held(l.Log)))
		if held := get(w.Holds(ctx, get(l.Checkpoint(ctx)))); held != r.Seq || held != 9 {
			t.Fatalf("it holds %d, and the anchor is receipt %d", held, r.Seq)
		}
		for _, amounts := range [][]string{{"1"}, {"9", "2", "3", "4"}, {"9", "2", "3", "4", "5"}} { // shorter, as long, longer
			refused(t, shop(t, amounts...), w, ErrDiverged.Error())
		}
		if held := get(w.Holds(ctx, get(shop(t).Checkpoint(ctx)))); held != 9 {
			t.Errorf("asked by a log that is behind, it holds %d", held)
		}
		if _, err := w.Holds(ctx, get(shop(t, "9", "2", "3", "4").Checkpoint(ctx))); !errors.Is(err, ErrDiverged) {
			t.Errorf("asked by a fork: %v", err)
		}
		refused(t, logtest.New(t), w, "does not know this log")
		stranger := anchortest.StandInWitness(t, get(l.Key(ctx)).String())
		refused(t, l, witnessOf(anchortest.Witness{URL: outsider.URL, Key: stranger.Key}), "none of the witness keys")
	})
}

func TestAnswersThatAreNoAnchor(t *testing.T) {
	l := shop(t, "1")
	for _, reply := range []string{"", "OK", "<html>", "— w AAAA\n", "— w\x01 " + strings.Repeat("A", 104) + "\n"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "invoice") {
				t.Errorf("the target was told of an action: %s", body)
			}
			_, _ = io.WriteString(w, reply)
		}))
		refused(t, l, get(NewWitness(server.URL, nil)), "is not a")
		refused(t, l, get(NewAuthority(server.URL, nil)), "not an RFC 3161 reply")
		server.Close()
	}
}

func authorityOf(a *anchortest.Authority) *Authority {
	return get(NewAuthority(a.URL, get(attest.LoadRoots([]string{a.Root}))))
}

func TestBadTimeStampsAreRefused(t *testing.T) {
	anchortest.EachAuthority(t, func(t *testing.T, start anchortest.NewAuthority) {
		l, a := shop(t, "1"), start(t)
		get(authorityOf(a).Send(t.Context(), Held(l.Log)))
		refused(t, l, get(NewAuthority(start(t).URL, authorityOf(a).roots)), "does not lead to your root")
		for _, c := range []struct {
			words string
			query func(*anchortest.Query)
			reply func([]byte) []byte
		}{
			{words: "wrong nonce", query: func(q *anchortest.Query) { q.Nonce = big.NewInt(7) }},
			{words: "wrong nonce", query: func(q *anchortest.Query) { q.Nonce = nil }},
			{words: "does not match the checkpoint", query: func(q *anchortest.Query) { q.Imprint.Digest[0]++ }},
			{words: "corrupt", reply: func(r []byte) []byte { r[len(r)-1]++; return r }},
			{words: "not an RFC 3161 reply", reply: func(r []byte) []byte { return r[:len(r)/2] }},
			{words: "refused, with status 2", reply: func([]byte) []byte { return []byte{0x30, 5, 0x30, 3, 2, 1, 2} }},
			{words: "corrupt", reply: func([]byte) []byte { return []byte{0x30, 5, 0x30, 3, 2, 1, 0} }},
		} {
			bent := start(t)
			bent.BendQuery, bent.BendReply = c.query, c.reply
			refused(t, l, get(NewAuthority(bent.URL, nil)), c.words)
		}
	})
}

func TestAStampsCertificateIsJudgedAtItsTime(t *testing.T) {
	l := shop(t)
	a := anchortest.StandInAuthority(t)
	a.Now = a.Now.AddDate(0, 0, -5)
	refused(t, l, authorityOf(a), "not yet valid")
	a = anchortest.StandInAuthority(t, func(c *x509.Certificate) { c.ExtraExtensions[0].Critical = false })
	refused(t, l, authorityOf(a), "time stamping alone")
	a = anchortest.StandInAuthority(t, func(c *x509.Certificate) { c.ExtraExtensions = nil })
	refused(t, l, authorityOf(a), "time stamping alone")
}

// No change to a token may panic, or leave one that passes with another time or nonce.
func TestDamagedTokens(t *testing.T) {
	a := anchortest.StandInAuthority(t)
	r := get(authorityOf(a).Send(t.Context(), Held(shop(t).Log)))
	token, text := get(base64.StdEncoding.DecodeString(r.Anchor.Token)), get(parseCheckpoint(r.Anchor.Checkpoint)).Text()
	whole, root := get(attest.ReadStamp(token, text)), authorityOf(a).roots[0]
	for i := range token {
		if _, err := attest.ReadStamp(token[:i], text); err == nil {
			t.Fatalf("cut at %d, it passes", i)
		}
		for _, flip := range []byte{1, 0x80} {
			token[i] ^= flip
			s, err := attest.ReadStamp(token, text)
			if err == nil && root.Issued(s) == nil && (!s.Time.Equal(whole.Time) || s.Nonce.Cmp(whole.Nonce) != 0 || !s.Signer.Equal(whole.Signer)) {
				t.Fatalf("changed at %d, it passes", i)
			}
			token[i] ^= flip
		}
	}
}

func TestOpenSSLAcceptsTheStoredToken(t *testing.T) {
	for _, certHash := range []string{"sha1", "sha256", "sha512"} {
		a, dir := anchortest.OpenSSL(certHash)(t), t.TempDir()
		r := get(authorityOf(a).Send(t.Context(), Held(shop(t, "1").Log)))
		text, _, _ := strings.Cut(r.Anchor.Checkpoint, "\n\n")
		must(t, os.WriteFile(filepath.Join(dir, "token"), get(base64.StdEncoding.DecodeString(r.Anchor.Token)), 0o600))
		for data, want := range map[string]bool{text + "\n": true, strings.Replace(text, "\n3\n", "\n4\n", 1) + "\n": false} {
			must(t, os.WriteFile(filepath.Join(dir, "text"), []byte(data), 0o600))
			cmd := exec.Command("openssl", "ts", "-verify", "-token_in", "-in", "token", "-data", "text", "-CAfile", a.Root)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); (err == nil) != want {
				t.Errorf("%s, %q: %v\n%s", certHash, data, err, out)
			}
		}
	}
}

func TestTheScheduleBacksOffAndRestsWithTheLog(t *testing.T) {
	l, a := shop(t, "1"), anchortest.StandInAuthority(t)
	down := 4
	a.BendReply = func(reply []byte) []byte {
		if down--; down >= 0 {
			return nil
		}
		return reply
	}
	var steps []string
	failures := 0
	s := &Schedule{Target: authorityOf(a), Every: 30 * time.Second}
	round := func(after time.Duration) {
		l.Advance(after)
		next, err := s.Round(t.Context(), l.Log)
		if err != nil {
			failures++
		}
		pause := "rests"
		if !next.IsZero() {
			pause = next.Sub((*engine.Log)(l.Log).Now()).String()
		}
		steps = append(steps, fmt.Sprint(l.Verified().Receipts, " ", pause))
	}
	for _, seconds := range []int{0, 2, 3, 10, 20, 30, 30} {
		round(time.Duration(seconds) * time.Second)
	}
	pay(l, "2")
	round(10 * time.Second)
	round(20 * time.Second)
	pay(l, "3")
	s = &Schedule{Target: s.Target, Every: s.Every} // as after a restart
	round(10 * time.Second)
	want := []string{"3 5s", "3 3s", "3 10s", "3 20s", "3 30s", "4 rests", "4 rests", "6 20s", "7 rests", "9 20s"}
	if !slices.Equal(steps, want) || failures != 4 {
		t.Errorf("receipts and pauses were %q, with %d failures; want %q", steps, failures, want)
	}
}
