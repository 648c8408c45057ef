package mcp

import (
	"encoding/base64"
	"maps"
	"net/http"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	sessionHeader = "Mcp-Session-Id"
)

// subjects are the params that revision 2026-07-28 repeats in Mcp-Name.
var subjects = map[string]string{methodCall: "name", "prompts/get": "name", "resources/read": "uri",
	"tasks/get": "taskId", "tasks/update": "taskId", "tasks/cancel": "taskId", "tasks/result": "taskId"}

// headersOf returns those of the POST that carries a message.
func headersOf(m *message) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	params := jsonval.AsObject(m.params)
	if version := revision(params); version != "" {
		header.Set(versionHeader, version)
	}
	if stateless(params) {
		header.Set("Mcp-Method", m.method)
		if subject, ok := subjects[m.method]; ok {
			header.Set("Mcp-Name", headerValue(params.Text(subject)))
		}
		maps.Copy(header, m.header)
	}
	return header
}

// mirror adds the headers in which a tool's schema wants arguments repeated.
func mirror(header http.Header, schema, args object) http.Header {
	for _, property := range schema.Child("properties") {
		inner := jsonval.AsObject(property.Value)
		if name := inner.Text("x-mcp-header"); name == "" {
			mirror(header, inner, args.Child(property.Name))
		} else if value, _ := jsonval.Scalar(args.Get(property.Name)); args.Has(property.Name) {
			header.Set("Mcp-Param-"+name, headerValue(value))
		}
	}
	return header
}

func headerValue(s string) string {
	const prefix = "=?base64?"
	if s != strings.TrimSpace(s) || strings.HasPrefix(s, prefix) || strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(s)) + "?="
	}
	return s
}
