package main

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

const traceID, callerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

// A collector is an OTLP receiver on loopback.
type collector struct {
	sync.Mutex
	raw   []byte
	spans map[string]*otlp.Span // of the one trace, by id
}

func (d *desk) collect() *collector {
	c := &collector{spans: map[string]*otlp.Span{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		var sent otlp.TracesData
		if err := proto.Unmarshal(data, &sent); err != nil || r.URL.Path != "/v1/traces" {
			d.Errorf("%s: %v", r.URL, err)
		}
		c.Lock()
		defer c.Unlock()
		c.raw = append(c.raw, data...)
		for _, service := range sent.ResourceSpans {
			for _, s := range service.ScopeSpans[0].Spans {
				if hex.EncodeToString(s.TraceId) == traceID {
					c.spans[hex.EncodeToString(s.SpanId)] = s
				}
			}
		}
	}))
	d.Cleanup(server.Close)
	d.env = append(slices.DeleteFunc(d.env, func(v string) bool { return strings.HasPrefix(v, "OTEL_") }), "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)
	return c
}

// steps returns each of our steps as its path from the caller's span, with its answer.
func (c *collector) steps(ref string) (paths []string) {
	c.Lock()
	defer c.Unlock()
	for _, s := range c.spans {
		said := map[string]string{}
		for _, a := range s.Attributes {
			said[a.Key] = a.Value.GetStringValue()
		}
		if said["counterfoil.answer"] == "" || said["counterfoil.action_ref"] != ref {
			continue
		}
		path := s.Name + "=" + said["counterfoil.answer"]
		for parent := hex.EncodeToString(s.ParentSpanId); parent != callerSpan; parent = hex.EncodeToString(c.spans[parent].ParentSpanId) {
			if c.spans[parent] == nil {
				return []string{path + " has lost its parent"}
			}
			path = c.spans[parent].Name + " > " + path
		}
		paths = append(paths, strings.ReplaceAll(path, "counterfoil.", ""))
	}
	slices.Sort(paths)
	return paths
}

func TestATraceFromPythonThroughTheGatewayAndAServiceArrivesWhole(t *testing.T) {
	python := os.Getenv("COUNTERFOIL_STRIPE_PYTHON")
	if python == "" {
		t.Skip("COUNTERFOIL_STRIPE_PYTHON is not set")
	}
	d := newLog(t)
	c, provider := d.collect(), stripetest.New(t, time.Now)
	provider.Fail(stripetest.ReplyLost)
	agent, operator := d.ok("token create billing --role agent"), d.ok("token create gateway --role operator")
	d.write("gateway.yaml", "listen: 127.0.0.1:0\ntokens: log/tokens.jsonl\nupstream: "+provider.URL+"\n")
	serve := d.command("serve --listen 127.0.0.1:0")
	remote := d.as(d.member(d.serving(serve), "url"), strings.TrimSpace(operator))
	remote.env = append(remote.env, "COUNTERFOIL_RAIL_SECRET="+stripetest.Key)
	gateway := remote.command("gateway stripe --config gateway.yaml")
	address := d.member(d.serving(gateway), "url")

	script := exec.Command(python, "testdata/traced_agent.py", address, strings.TrimSpace(agent), "00-"+traceID+"-"+callerSpan+"-01")
	script.Env, script.Stderr = []string{"HOME=" + t.TempDir()}, t.Output()
	if out, err := script.Output(); err != nil || string(out) != "succeeded\n" {
		t.Fatalf("%s, %v", out, err)
	}
	for _, cmd := range []*exec.Cmd{gateway, serve} {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	}
	got := c.steps(d.only().Ref)
	for _, want := range []string{"gateway > claim=PROCEED", "gateway > claim > POST /v1/claims > claim=PROCEED", "gateway > send=unknown", "gateway > lookup=matched"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q among %q", want, got)
		}
	}
	for _, private := range []string{"private memo", "cus_1", stripetest.Key, strings.TrimSpace(agent)} {
		if bytes.Contains(c.raw, []byte(private)) {
			t.Errorf("the collector was sent %q", private)
		}
	}
}

func TestAnMCPCallContinuesItsTraceOnlyIfAsked(t *testing.T) {
	for setting, want := range map[string]string{
		"OTEL_SERVICE_NAME=proxy":   "tools/call > claim=PROCEED, tools/call > send=succeeded, tools/call > settle=succeeded",
		"OTEL_TRACES_EXPORTER=none": "",
	} {
		t.Run(setting, func(t *testing.T) {
			d := newLog(t)
			c := d.collect()
			d.env = append(d.env, setting)
			d.write("server.sh", `while read -r line; do echo "${line%%,\"method\"*}"',"result":{"content":[]}}'; done`)
			cmd := d.command("mcp -- sh server.sh")
			cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"send","_meta":{"traceparent":"00-` + traceID + "-" + callerSpan + `-01"}}}` + "\n")
			out, err := cmd.CombinedOutput()
			if got := strings.Join(c.steps(d.only().Ref), ", "); err != nil || got != want || want == "" && len(c.raw) > 0 {
				t.Errorf("got %q, %v\n%s", got, err, out)
			}
		})
	}
}
