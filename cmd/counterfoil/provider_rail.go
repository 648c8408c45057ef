package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
)

// isRail reports whether an item of --provider is a rail. With --exec only a file is:
// a command may have been answering for a name since before it was built in.
func isRail(item string, exec bool) bool {
	return strings.ContainsAny(item, `/\`) || strings.HasSuffix(folded(item), ".json") || !exec && slices.Contains(rail.Names(), folded(item))
}

// railFiles returns the rails that --provider gives as files, by their names.
func railFiles(get settings) (map[string]*rail.Rail, error) {
	rails := map[string]*rail.Rail{}
	for _, item := range commaList(get("provider")) {
		if isRail(item, true) {
			r, err := rail.Load(item)
			if err != nil {
				return nil, err
			}
			rails[r.Name] = r
		}
	}
	return rails, nil
}

// builtInProvider returns the provider for x402, a built-in rail or a rail file.
func builtInProvider(get settings, nameOrFile string) (reconcile.Provider, error) {
	if nameOrFile == x402Rail {
		return x402Provider(get)
	}
	r, err := rail.Load(nameOrFile)
	if err != nil {
		return reconcile.Provider{}, err
	}
	// A setting that names no rail must not reach one that it was not meant for.
	named := commaList(get("provider"))
	alone := len(named) == 1 && get("exec") == ""
	secret, err := providerSecret(get, r, alone)
	if err != nil {
		return reconcile.Provider{}, err
	}
	address, err := providerAddress(get, r, len(named) <= 1)
	if err != nil {
		return reconcile.Provider{}, err
	}
	client, err := r.Connect(address, secret, nil)
	if err != nil {
		return reconcile.Provider{}, err
	}
	return lookup.Provider(client), nil
}

// providerSecret reads a rail's credential. It has no flag, because other users can
// read a command line.
func providerSecret(get settings, r *rail.Rail, alone bool) (string, error) {
	variables := []string{r.Credential.Variable, flagVariable(r.Name) + "_SECRET"}
	if alone {
		variables = append(variables, secretVariable)
	}
	for _, name := range variables {
		if secret := get(name); secret != "" {
			return secret, nil
		}
	}
	return "", fmt.Errorf("set %s to a key that can read the records of %s", cmp.Or(variables...), r.Name)
}

// providerAddress reads --upstream, which is a URL or a list such as square=URL,paypal=URL.
func providerAddress(get settings, r *rail.Rail, alone bool) (address string, _ error) {
	if r.Name == "stripe" {
		address = strings.TrimSuffix(strings.TrimRight(get("stripe-url"), "/"), "/v1")
	}
	for _, item := range commaList(get("upstream")) {
		switch name, url, named := strings.Cut(item, "="); {
		case named && !strings.Contains(name, ":"):
			if folded(name) == r.Name {
				address = strings.TrimSpace(url)
			}
		case alone:
			address = item
		default:
			return "", errors.New("with several providers, --upstream must name each, as in square=https://connect.squareupsandbox.com")
		}
	}
	return address, nil
}
