// Package rail holds what Counterfoil knows about each provider's HTTP API. A rail
// is a JSON file; docs/agents/rail-files.md gives the format. The gateway, the reconciler, the
// MCP proxy and the clients all read the same one.
//
// A guarded request goes through [Rail.Read], [Client.Resolve], [Request.Prepare],
// [Client.Send] and [Prepared.Sort].
package rail

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	maxFile  = 1 << 20
	maxDepth = 32
)

// A Rail describes one provider's API. It must not be changed once it is parsed.
type Rail struct {
	// Name is what payments give as their provider.
	Name  string `json:"name"`
	About string `json:"about"`
	// Upstream is the API's usual address.
	Upstream string `json:"upstream"`
	// Origins are addresses that an SDK with no setting for its own leaves in front
	// of the path. They are dropped, and never contacted.
	Origins List `json:"origins"`
	// Body is "json" or "form".
	Body       string     `json:"body"`
	Credential Credential `json:"credential"`
	// AccountHeader chooses one of several accounts that the credential can act for.
	AccountHeader string `json:"account_header"`
	// Headers are the agent's request headers that reach the provider. A request
	// with one of RefusedHeaders is refused, and any other header is dropped.
	Headers        List `json:"headers"`
	RefusedHeaders List `json:"refused_headers"`
	// LookupHeaders go with our own reads, to fix the version of the API.
	LookupHeaders map[string]string `json:"lookup_headers"`
	// GuardHeaders go with each guarded request, to ask for a reply that can be sorted.
	GuardHeaders map[string]string `json:"guard_headers"`

	// Units is how amounts are written: "minor", "major" or "stripe". Decimals lists
	// the currencies whose minor unit at the provider is not ISO 4217's.
	Units    string         `json:"units"`
	Decimals map[string]int `json:"decimals"`

	Key Key `json:"key"`
	// Tag is for each guarded route that makes an object and has no tag of its own.
	Tag        *Tag     `json:"tag"`
	FlightTime Duration `json:"flight_time"`
	LookupLag  Duration `json:"lookup_lag"`

	// Text are the parameters that are free text on every route. Ignored are those
	// that only shape the reply.
	Text    List `json:"free_text"`
	Ignored List `json:"ignored_parameters"`
	// Secrets are the names of members that are never stored, at any depth of a reply.
	Secrets List `json:"reply_secrets"`
	// Private are parameters, such as a card, of which only a digest is stored.
	Private List `json:"private_parameters"`

	Error    ErrorShape       `json:"error"`
	Replies  []Meaning        `json:"replies"`
	Refusals Refusals         `json:"refusals"`
	Paging   Paging           `json:"paging"`
	Kinds    map[string]*Kind `json:"kinds"`
	Routes   []*Route         `json:"routes"`
	// Extension names Go code that adds to lookups what a file cannot say.
	Extension string `json:"extension"`

	madeUp []*regexp.Regexp
}

// A Credential says how the provider's secret travels.
type Credential struct {
	// Header carries the secret, after Prefix.
	Header string `json:"header"`
	Prefix string `json:"prefix"`
	// With any of the next three the secret is "ID:SECRET". IDHeader carries the
	// id apart. Basic sends the pair in base64. TokenPath trades the pair for an
	// OAuth 2 access token.
	IDHeader  string `json:"id_header"`
	Basic     bool   `json:"basic"`
	TokenPath string `json:"token_path"`
	// Variable is the environment variable that usually holds the secret.
	Variable string `json:"variable"`
}

// A Key says where the idempotency key goes. With no At there is none.
type Key struct {
	At   string   `json:"at"`
	Life Duration `json:"life"`
	// Quoted puts it in quotation marks, as the IETF draft does.
	Quoted bool `json:"quoted"`
	// Kept says that callers find the object by their own key, so that one is sent
	// as it is, and ours only where they give none.
	Kept bool `json:"kept"`
	// MadeUp are patterns of the keys that SDKs invent for each call.
	MadeUp List `json:"made_up"`
}

//go:embed builtin/*.json
var builtin embed.FS

// Names returns the names of the built-in rails, in order.
func Names() (names []string) {
	files, _ := builtin.ReadDir("builtin") // it is embedded
	for _, f := range files {
		names = append(names, strings.TrimSuffix(f.Name(), ".json"))
	}
	return names
}

// Source returns the file of a built-in rail, for a user to copy.
func Source(name string) ([]byte, error) {
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("no rail is named %.40q; those built in are %s", name, strings.Join(Names(), ", "))
	}
	return builtin.ReadFile("builtin/" + name + ".json")
}

var parsed sync.Map // the built-in rails, by name

// Builtin returns a built-in rail. It reads no file, so the name may be a caller's.
func Builtin(name string) (*Rail, error) {
	if r, ok := parsed.Load(name); ok {
		return r.(*Rail), nil
	}
	data, err := Source(name)
	if err != nil {
		return nil, err
	}
	r, err := Parse(data)
	if err == nil {
		parsed.Store(name, r)
	}
	return r, err
}

// Load returns the built-in rail with this name, or else reads the file.
func Load(nameOrFile string) (*Rail, error) {
	if name := strings.ToLower(nameOrFile); slices.Contains(Names(), name) {
		return Builtin(name)
	}
	data, err := text.ReadFile(nameOrFile, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%.200q is no file, and no built-in rail (%s)", nameOrFile, strings.Join(Names(), ", "))
	} else if err != nil {
		return nil, err
	}
	r, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrFile, err)
	}
	return r, nil
}

// Parse reads and checks a rail file. A member that the format lacks is an error,
// since a misspelt "amount" would let payments pass unbudgeted.
func Parse(data []byte) (*Rail, error) {
	var tree any
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &tree)); ok {
		return nil, fmt.Errorf("line %d is not JSON: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax)
	}
	if err := canon.Check(data, maxDepth); err != nil {
		return nil, err
	}
	r := &Rail{}
	if err := conforms(tree, r); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, r); err != nil {
		return nil, err
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	return r, nil
}
