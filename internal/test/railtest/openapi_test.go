package railtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// descriptions load each provider's own OpenAPI files, with only the paths that match a pattern.
var descriptions = map[string]func() ([]*openapi3.T, error){
	"square": describe(`^/v2/(payments|refunds|locations$)`, "square"),
	"paypal": describe(``, "paypal-orders-v2", "paypal-payments-v2", "paypal-payouts-v1"),
	"alpaca": describe(`^/v2/(orders|positions)`, "alpaca-trading"),
	"resend": describe(`^/emails`, "resend"),
}

func describe(paths string, files ...string) func() ([]*openapi3.T, error) {
	return sync.OnceValues(func() (docs []*openapi3.T, _ error) {
		for _, name := range files {
			doc, err := load(filepath.Join(os.Getenv("COUNTERFOIL_VECTORS"), "openapi", name+".json.gz"), regexp.MustCompile(paths))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			docs = append(docs, doc)
		}
		return docs, nil
	})
}

func load(file string, paths *regexp.Regexp) (*openapi3.T, error) {
	packed, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var whole object
	if err := json.NewDecoder(unpacked).Decode(&whole); err != nil {
		return nil, err
	}
	part := pick(whole, "openapi", "info")
	part["paths"], part["components"] = object{}, pick(whole["components"], "securitySchemes")
	for path, item := range whole["paths"].(object) {
		if paths.MatchString(path) {
			part["paths"].(object)[path] = item
			gather(item, whole, part["components"].(object))
		}
	}
	data, _ := json.Marshal(part)
	loader := openapi3.NewLoader()
	loader.ReadFromURIFunc = func(*openapi3.Loader, *url.URL) ([]byte, error) { return nil, errors.New("no other file is read") }
	return loader.LoadFromData(data)
}

// gather copies the components that a tree refers to. It removes each reference that
// leads out of the file or to nothing, so that the loader meets none.
func gather(tree any, whole, components object) {
	items, _ := tree.([]any)
	members, _ := tree.(object)
	if ref, ok := members["$ref"].(string); ok {
		place, local := strings.CutPrefix(ref, "#/components/")
		group, name, _ := strings.Cut(place, "/")
		originals, _ := at(whole, "components."+group).(object)
		if !local || originals[name] == nil {
			delete(members, "$ref")
			return
		}
		if components[group] == nil {
			components[group] = object{}
		}
		if copies := components[group].(object); copies[name] == nil {
			copies[name] = originals[name]
			gather(originals[name], whole, components)
		}
	}
	for _, member := range members {
		gather(member, whole, components)
	}
	for _, item := range items {
		gather(item, whole, components)
	}
}

var placeholder = regexp.MustCompile(`\{(\w+)\}`)

func operationOf(docs []*openapi3.T, r *http.Request) (*routers.Route, map[string]string) {
	for _, doc := range docs {
		for _, path := range doc.Paths.InMatchingOrder() {
			item, pattern := doc.Paths.Value(path), regexp.MustCompile("^"+placeholder.ReplaceAllString(path, `(?P<$1>[^/]+)`)+"$")
			if found := pattern.FindStringSubmatch(r.URL.Path); found != nil && item.GetOperation(r.Method) != nil {
				values := map[string]string{}
				for i, name := range pattern.SubexpNames() {
					values[name] = found[i]
				}
				return &routers.Route{Spec: doc, Path: path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)}, values
			}
		}
	}
	return nil, nil
}

// validating keeps the validator, which caches inside a description, to one caller.
var validating sync.Mutex

// fits checks a request and, so that the stand-ins stay true, a reply of success.
func fits(t *testing.T, docs []*openapi3.T, x Exchange) error {
	validating.Lock()
	defer validating.Unlock()
	route, values := operationOf(docs, x.Request)
	if route == nil {
		return errors.New("there is no such operation")
	}
	for name := range x.Request.URL.Query() {
		if slices.Concat(route.Operation.Parameters, route.PathItem.Parameters).GetByInAndName("query", name) == nil {
			return fmt.Errorf("there is no parameter %s", name)
		}
	}
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}
	request := &openapi3filter.RequestValidationInput{Request: x.Request.Clone(t.Context()), PathParams: values, Route: route, Options: options}
	if request.Request.Body = http.NoBody; len(x.Body) > 0 {
		request.Request.Body = io.NopCloser(bytes.NewReader(x.Body))
	} else {
		request.Request.Header.Del("Content-Type") // or the validator would look for a body that is optional
	}
	if err := openapi3filter.ValidateRequest(t.Context(), request); err != nil || x.Status/100 != 2 {
		return err
	}
	return openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{RequestValidationInput: request, Status: x.Status,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(x.Reply)), Options: options})
}

// checkExchanges does nothing without the files; TestDescriptionsRefuse then skips.
func checkExchanges(t *testing.T, rail string, exchanges []Exchange) {
	t.Helper()
	if os.Getenv("COUNTERFOIL_VECTORS") == "" || descriptions[rail] == nil {
		return
	}
	docs, err := descriptions[rail]()
	must(t, err)
	for _, x := range exchanges {
		if x.Request.URL.Path == tokenPath { // no file describes it
			continue
		}
		if err := fits(t, docs, x); err != nil {
			t.Fatalf("%s %s %s: %.600v", x.Request.Method, x.Request.URL, x.Body, err)
		}
	}
}

func TestDescriptionsRefuse(t *testing.T) {
	t.Parallel()
	if os.Getenv("COUNTERFOIL_VECTORS") == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	for _, c := range [][4]string{
		{"square", "/v2/payments", `{"source_id":"c","idempotency_key":"` + strings.Repeat("k", 46) + `"}`, "idempotency_key"},
		{"paypal", "/v2/payments/captures/1/refund", `{"amount":{"value":42,"currency_code":"USD"}}`, "value"},
		{"alpaca", "/v2/orders", `{"type":"market","time_in_force":"day","client_order_id":7}`, "client_order_id"},
		{"resend", "/emails", `{"from":"a@example.com","to":"b@example.com"}`, "subject"},
	} {
		docs, err := descriptions[c[0]]()
		must(t, err)
		req := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: c[1]}, Header: http.Header{"Content-Type": {"application/json"}}}
		if err := fits(t, docs, Exchange{Request: req, Body: []byte(c[2])}); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%s took %s: %.300v", c[0], c[2], err)
		}
	}
}
