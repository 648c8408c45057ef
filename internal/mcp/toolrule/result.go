package toolrule

import "github.com/counterfoil/counterfoil/internal/format/jsonval"

// Texts returns the text blocks of a tool's result, in MCP's form.
func Texts(result jsonval.Object) (list []string) {
	for _, block := range result.List("content") {
		if block := jsonval.AsObject(block); block.Text("type") == "text" {
			list = append(list, block.Text("text"))
		}
	}
	return list
}

// Data returns a result's structured content, or else its first text read as JSON.
func Data(result jsonval.Object) jsonval.Object {
	if list := Texts(result); !result.Has("structuredContent") && len(list) > 0 {
		return jsonval.AsObject([]byte(list[0]))
	}
	return result.Child("structuredContent")
}
