package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
	"go.yaml.in/yaml/v4"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/text"
)

const maxConfig = 1 << 20

func configFlag() cli.Flag {
	return &cli.StringFlag{Name: shell.ConfigFlag, Usage: "a YAML `FILE` of flags, such as 'rate: 50'"}
}

// readConfig reads YAML, or JSON. A value is taken as it is written, and the flag reads it.
func readConfig(path string) (settings []shell.Setting, err error) {
	data, err := text.ReadFile(path, maxConfig)
	if err != nil {
		return nil, err
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for _, node := range []*yaml.Node{&document, &second} {
		if err := decoder.Decode(node); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	if len(second.Content) > 0 && second.Content[0].Tag != "!!null" {
		return nil, fmt.Errorf("line %d: a second document would not be read; remove the ---", second.Line)
	} else if len(document.Content) == 0 {
		return nil, nil
	}
	members := document.Content[0]
	if members.Kind != yaml.MappingNode {
		return nil, errors.New("write one flag a line, as 'name: value'")
	}
	for i := 0; i+1 < len(members.Content); i += 2 {
		name, values := members.Content[i], members.Content[i+1:i+2]
		if values[0].Kind == yaml.SequenceNode {
			values = values[0].Content
		}
		for _, value := range values {
			// An empty value may be a template's unset variable, and the default something else.
			if value.Kind != yaml.ScalarNode || value.Tag == "!!null" {
				return nil, fmt.Errorf("line %d: %.40q needs a value, or a list of values", name.Line, name.Value)
			}
			settings = append(settings, shell.Setting{Name: name.Value, Value: value.Value, Line: name.Line})
		}
	}
	return settings, nil
}
