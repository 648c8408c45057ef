// Standin runs the stand-in for Stripe for tests in other languages. It prints
// {"url":…} and serves until its stdin closes. These routes control it:
//
//	POST /_faults    a JSON array of faults, such as ["reply_lost","rate_limited"]
//	GET  /_objects   the books
//	POST /_objects   adds one, such as {"Amount":9000}, and returns it
//	POST /_accounts  a JSON array of the connected accounts
//	POST /_approve, /_reject   decide the writes that await approval
//	POST /_advance   moves its clock on, by a time such as 25h
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// faults are in the order of the constants.
var faults = strings.Fields("none dropped reply_lost gateway_504 slow rate_limited declines stored_500 stored_500_paid processing needs_approval approval_lost")

func main() {
	var ahead atomic.Int64
	fake := stripetest.Start(func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) })
	mux := http.NewServeMux()
	mux.Handle("/", fake)
	for pattern, do := range controls(fake, &ahead) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // one that is cut short does not parse
			if reply, err := do(body); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			} else {
				_ = json.NewEncoder(w).Encode(reply)
			}
		})
	}
	fmt.Printf("{\"url\":%q}\n", httptest.NewServer(mux).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func controls(fake *stripetest.Fake, ahead *atomic.Int64) map[string]func(body []byte) (any, error) {
	return map[string]func([]byte) (any, error){
		"POST /_faults": func(body []byte) (any, error) { return nil, setFaults(fake, body) },
		"GET /_objects": func([]byte) (any, error) {
			fake.Paid() // which lets happen what is due
			fake.Lock()
			defer fake.Unlock()
			books, err := json.Marshal(append([]*stripetest.Object{}, fake.Objects...))
			return json.RawMessage(books), err
		},
		"POST /_objects": func(body []byte) (any, error) {
			var o stripetest.Object
			if err := json.Unmarshal(body, &o); err != nil {
				return nil, err
			}
			return *fake.Add(o), nil
		},
		"POST /_accounts": func(body []byte) (any, error) {
			fake.Lock()
			defer fake.Unlock()
			return nil, json.Unmarshal(body, &fake.Accounts)
		},
		"POST /_approve": func([]byte) (any, error) { fake.Approve(); return nil, nil },
		"POST /_reject":  func([]byte) (any, error) { fake.Reject(); return nil, nil },
		"POST /_advance": func(body []byte) (any, error) {
			d, err := time.ParseDuration(strings.Trim(string(body), "\" \n"))
			ahead.Add(int64(d))
			return nil, err
		},
	}
}

func setFaults(fake *stripetest.Fake, body []byte) error {
	var names []string
	if err := json.Unmarshal(body, &names); err != nil {
		return err
	}
	next := make([]stripetest.Fault, len(names))
	for i, name := range names {
		if next[i] = stripetest.Fault(slices.Index(faults, name)); next[i] < 0 {
			return fmt.Errorf("%q is none of %v", name, faults)
		}
	}
	fake.Fail(next...)
	return nil
}
