package release

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// The service's own tests hold its routes, roles and replies to this description.
func TestPromisedRoutes(t *testing.T) {
	description, err := openapi3.NewLoader().LoadFromFile("../../service/openapi.yaml")
	must(t, err)
	data, err := description.MarshalJSON()
	must(t, err)
	var doc struct{ Paths, Components map[string]map[string]any }
	must(t, json.Unmarshal(data, &doc))

	var lines []string
	for path, item := range doc.Paths {
		for method, operation := range item {
			if method == "parameters" {
				lines = append(lines, leaves(path+" parameters", operation)...)
			} else {
				lines = append(lines, leaves(path+" "+strings.ToUpper(method), operation)...)
			}
		}
	}
	for kind, components := range doc.Components {
		for name, component := range components {
			lines = append(lines, leaves("#"+kind+"/"+name, component)...)
		}
	}
	Hold(t, "promised/routes.txt", lines)
}

// leaves gives each fact under a node a line, and leaves out the prose.
func leaves(at string, node any) (lines []string) {
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			switch {
			case slices.Contains([]string{"description", "summary", "example", "examples", "tags", "additionalProperties"}, key) && !isSchema(key, value):
			case key == "$ref":
				lines = append(lines, at+" #"+strings.TrimPrefix(value.(string), "#/components/"))
			case key == "content" || key == "schema" || key == "anyOf": // a further choice only adds a line
				lines = append(lines, leaves(at, value)...)
			case key == "properties":
				for name, member := range value.(map[string]any) {
					lines = append(lines, leaves(at+"."+name, member)...)
				}
			default:
				lines = append(lines, leaves(at+" "+key, value)...)
			}
		}
		if len(lines) == 0 {
			return []string{at}
		}
	case []any:
		for _, item := range node {
			if parameter, ok := item.(map[string]any); ok && parameter["name"] != nil {
				name := fmt.Sprint(at, " ", parameter["in"], ":", parameter["name"])
				delete(parameter, "in")
				delete(parameter, "name")
				lines = append(lines, leaves(name, parameter)...)
			} else {
				lines = append(lines, leaves(at, item)...)
			}
		}
	default:
		lines = []string{fmt.Sprint(at, " ", node)}
	}
	return lines
}

// isSchema tells the type of a map's values from a mere true or false.
func isSchema(key string, value any) bool {
	_, object := value.(map[string]any)
	return key == "additionalProperties" && object
}
