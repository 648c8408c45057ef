package service

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/system/fair"
	"github.com/counterfoil/counterfoil/receipt"
)

// begin sends the start of a request on a connection of its own, and reads nothing.
func (r *rig) begin(who, line, headers, body string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	must(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	must(r, conn.(*net.TCPConn).SetReadBuffer(64<<10))
	go func() {
		_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n%s\r\n%s", line, r.tokens[who], headers, body)
	}()
	return conn
}

// awaitFull waits until a token's share of a pool is in use.
func (r *rig) awaitFull(pool *fair.Pool, who string) {
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.Context(), 50*time.Millisecond)
		probe := fair.Lease{Pool: pool, Who: who}
		err := probe.Take(ctx, 0)
		probe.Release()
		if cancel(); err != nil {
			return
		}
	}
	r.Fatalf("%s holds no room", who)
}

func stallAfter(t *testing.T, d time.Duration) {
	usual := fair.Stall
	fair.Stall = d
	t.Cleanup(func() { fair.Stall = usual })
}

// paid records a success with a result of some size, and returns the claim that replays it.
func (r *rig) paid(agent string, size int) (claim string, result []byte) {
	result = bytes.Repeat([]byte{0xff, 1, 2}, size/3)
	answer := r.log.Expect(chain.Intent{Agent: agent, Type: "t", Scope: "s"}, chain.Proceed)
	_, err := r.log.Settle(r.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: result})
	must(r, err)
	return `{"action_type":"t","scope":"s"}`, result
}

func (r *rig) wantReplay(who, claim string, result []byte) {
	var replay struct {
		Result []byte `json:"result_base64"`
	}
	must(r, json.Unmarshal([]byte(r.want(409, "SKIP", who, "POST /v1/claims", claim).text), &replay))
	if !bytes.Equal(replay.Result, result) {
		r.Errorf("%s got %d bytes of %d, or other bytes", who, len(replay.Result), len(result))
	}
}

func largeClaim(scope string) string {
	return `{"action_type":"t","scope":"` + scope + `","args":"` + strings.Repeat("x", 2*fair.Small) + `"}`
}

func (r *rig) stallUpload(who string) {
	r.begin(who, "POST /v1/claims", "Transfer-Encoding: chunked\r\n", fmt.Sprintf("%x\r\n%s", 1<<20, strings.Repeat(" ", 2*fair.Small)))
}

func TestOneTokenCannotStarveAnother(t *testing.T) {
	stallAfter(t, time.Hour) // so the rival is answered while the others still hold their room
	r := newRig(t, Config{})
	claim, _ := r.paid("bot", 15<<20)
	_, result := r.paid("rival", 2<<20)
	for range 8 {
		r.stallUpload("bot")
		r.begin("bot", "POST /v1/claims", fmt.Sprintf("Content-Length: %d\r\n", len(claim)), claim)
	}
	r.awaitFull(r.server.pools.uploads, "bot")
	r.awaitFull(r.server.pools.downloads, "bot")
	r.want(200, "PROCEED", "rival", "POST /v1/claims", largeClaim("large"))
	r.wantReplay("rival", claim, result)
	r.want(200, "PROCEED", "bot", "POST /v1/claims", `{"action_type":"t","scope":"small"}`)

	// Of the eight replays, the one whose turn it is has been read from the store, and no other.
	runtime.GC()
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > 110<<20 {
		t.Errorf("%d MiB are in use", memory.HeapAlloc>>20)
	}
}

func TestStalledTransfersLoseTheirRoom(t *testing.T) {
	stallAfter(t, 3*time.Second)
	r := newRig(t, Config{})
	claim, result := r.paid("bot", 15<<20)
	r.stallUpload("bot")
	unread := r.begin("bot", "POST /v1/claims", fmt.Sprintf("Content-Length: %d\r\n", len(claim)), claim)
	r.awaitFull(r.server.pools.uploads, "bot")
	reply, err := http.ReadResponse(bufio.NewReader(unread), nil)
	must(t, err)
	defer func() { _ = reply.Body.Close() }()
	r.want(200, "PROCEED", "bot", "POST /v1/claims", largeClaim("large"))
	r.wantReplay("bot", claim, result)
	if _, err := io.Copy(io.Discard, reply.Body); err == nil {
		t.Error("the reply that was cut off looks whole")
	}
}

func TestListsTakeTurnsByToken(t *testing.T) {
	r := newRig(t, Config{})
	all := fair.Lease{Pool: r.server.pools.turns, Who: "bot"}
	must(t, all.Take(t.Context(), 0))
	waiting := r.begin("bot", "GET /v1/actions", "", "")
	r.want(200, `"actions":[]`, "rival", "GET /v1/actions", "")
	r.want(200, "PROCEED", "bot", "POST /v1/claims", `{"action_type":"t","scope":"s"}`)
	all.Release()
	reply, err := http.ReadResponse(bufio.NewReader(waiting), nil)
	must(t, err)
	defer func() { _ = reply.Body.Close() }()
	if text, _ := io.ReadAll(reply.Body); !bytes.Contains(text, []byte(`"scope":"s"`)) {
		t.Errorf("the list did not wait for its turn: %s", text)
	}
}

func TestLongListsAreStreamedWhole(t *testing.T) {
	r := newRig(t, Config{})
	in := chain.Intent{Agent: "bot", Type: "t", Scope: strings.Repeat("s", 4000)}
	const attempts = 300 // past one page of receipts, and past the buffer
	var ref string
	for range attempts {
		ref = r.log.Report(r.log.Expect(in, chain.Proceed), receipt.Failed).Ref
	}
	got := r.want(200, "", "bot", "GET /v1/actions/"+ref+"/receipts", "")
	receipts := got.members["receipts"].([]any)
	for i, item := range receipts {
		if seq := item.(map[string]any)["seq"]; seq != float64(i+1) {
			t.Fatalf("receipt %d has the seq %v", i, seq)
		}
	}
	if len(receipts) != 2*attempts || len(got.text) < listBuffer {
		t.Errorf("%d receipts in %d bytes", len(receipts), len(got.text))
	}
}

func TestMovedFolderIsRefusedByEveryRoute(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	for _, call := range [][3]string{
		{"bot", "POST /v1/claims", `{"action_type":"t","scope":"new"}`},
		{"bot", "POST /v1/claims", `{"action_type":"t","scope":"s"}`}, // which writes nothing
		{"auditor", "GET /v1/actions"}, {"auditor", "GET /v1/export"}, {"auditor", "GET /v1/checkpoint"},
	} {
		r := newRig(t, Config{})
		r.paid("bot", 3)
		r.want(200, "ok", "", "GET /health", "")
		must(t, os.Rename(r.log.Dir, r.log.Dir+"-aside"))
		r.want(500, "damaged", call[0], call[1], call[2])
		r.want(503, "cannot sign", "", "GET /health", "")
	}
}
