package mcp

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
)

// A client may show the model only a result's first block, only its last, or only its
// structured content. So each of them says that a replay is one.
const (
	// noteMember holds our words in structured content, and in a text that is a JSON object.
	noteMember  = "counterfoil"
	replayLabel = "this is a replay of an earlier result; the tool did not run now, and nothing changed."
)

func textBlock(text string) object { return object{}.With("type", "text").With("text", text) }

// takesNote reports whether an output schema will accept noteMember once it is among
// the schema's own properties. These keywords could still forbid it.
func takesNote(schema object) bool {
	return !schema.Child("properties").Has(noteMember) && (len(schema) == 0 || schema.Text("type") == "object") &&
		len(schema.Only("$ref", "allOf", "anyOf", "oneOf", "not", "if", "enum", "const",
			"maxProperties", "propertyNames", "patternProperties", "dependentSchemas")) == 0
}

// outputSchema returns a tool's, with room for noteMember.
func outputSchema(t toolrule.Tool) object {
	if !takesNote(t.Output) {
		return t.Output
	}
	return toolrule.WithProperty(t.Output, noteMember, "A note from the guard, such as that this result is a replay and the tool did not run.")
}

// noted returns an object with our words first, or nil if value is no object or has the member.
func noted(value []byte, note string) object {
	o, err := jsonval.ParseObject(value)
	if err != nil || jsonval.Absent(value) || o.Get(noteMember) != nil {
		return nil
	}
	return append(object{}.With(noteMember, note), o...)
}

// withNote adds our words to a result, as its last block and in its structured content.
func withNote(t toolrule.Tool, result object, note string) object {
	if structured := noted(result.Get("structuredContent"), note); structured != nil && takesNote(t.Output) {
		result = result.With("structuredContent", structured)
	}
	return result.With("content", append(result.List("content"), jsonval.Encode(textBlock("Counterfoil: "+note))))
}

// replayed returns a recorded result, marked in every part.
func replayed(t toolrule.Tool, answer chain.Answer, note string) object {
	result := jsonval.AsObject(answer.Result)
	if result.List("content") == nil && !result.Has("structuredContent") {
		if result = nil; len(answer.Result) > 0 { // recorded by something other than a proxy
			result = result.With("content", []object{textBlock(string(answer.Result))})
		}
	}
	if noted(result.Get("structuredContent"), note) == nil || !takesNote(t.Output) {
		if result.Has("structuredContent") && len(toolrule.Texts(result)) == 0 {
			result = result.With("content", append(result.List("content"), jsonval.Encode(textBlock(string(result.Get("structuredContent"))))))
		}
		if result = result.Without("structuredContent"); t.Output != nil {
			result = result.With("isError", true) // or the client would discard it, note and all
		}
	}
	result = result.With("content", replayedBlocks(result.List("content")))
	return withStatus(withNote(t, result, note), chain.Skip, answer.Ref)
}

// replayedBlocks marks each text. One that is a JSON object stays one, for programs
// that parse it. A first block of another kind gets a text before it.
func replayedBlocks(blocks []json.RawMessage) []json.RawMessage {
	const line = "Counterfoil: " + replayLabel
	for i, raw := range blocks {
		if block := jsonval.AsObject(raw); block.Text("type") == "text" {
			text := line + "\n" + block.Text("text")
			if o := noted([]byte(block.Text("text")), replayLabel); o != nil {
				text = string(jsonval.Encode(o))
			}
			blocks[i] = jsonval.Encode(block.With("text", text))
		}
	}
	if len(blocks) > 0 && jsonval.AsObject(blocks[0]).Text("type") != "text" {
		return slices.Insert(blocks, 0, jsonval.Encode(textBlock(line)))
	}
	return blocks
}

// notice is a tool's error in our words. It is a result, not a JSON-RPC error,
// because clients show only results to the model.
func notice(text string) object { return withNote(toolrule.Tool{}, nil, text).With("isError", true) }

// withStatus puts the status and the action_ref in _meta, for programs.
func withStatus(result object, status chain.Status, ref string) object {
	if result = withMeta(result, "counterfoil/status", cmp.Or(string(status), "ERROR")); ref != "" {
		result = withMeta(result, "counterfoil/action_ref", ref)
	}
	return result
}
