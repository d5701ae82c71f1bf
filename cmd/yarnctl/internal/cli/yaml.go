package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/yarnctl/yarnctl/spec"
)

// specYAML converts a spec by way of JSON, since only that encoding has the fields' names and order.
func specYAML(s *spec.Spec) ([]byte, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return encodeYAML(nextNode(decoder, ""))
}

// nextNode reads the value of a key from JSON that is known to be valid.
func nextNode(decoder *json.Decoder, key string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		node.Kind = map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[token]
		for name := ""; decoder.More(); {
			child := nextNode(decoder, name)
			node.Content = append(node.Content, child)
			name = child.Value
		}
		_, _ = decoder.Token() // the closing bracket
	case string:
		node.SetString(token)
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	if key == "outputs" && node.Kind == yaml.MappingNode {
		listKeptOutputs(node)
	}
	return node
}

// listKeptOutputs writes a mapping of outputs as a list if none has a folder.
func listKeptOutputs(mapping *yaml.Node) {
	var paths []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[1].Kind != yaml.ScalarNode || pair[1].Value != spec.Kept {
			return
		}
		paths = append(paths, pair[0])
	}
	*mapping = yaml.Node{Kind: yaml.SequenceNode, Content: paths}
}

func encodeYAML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.Bytes(), err
}
