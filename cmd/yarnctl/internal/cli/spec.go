package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) specCommand() *cobra.Command {
	var files bool
	command := &cobra.Command{
		Use:   "spec APP",
		Short: "Print the spec that an application runs, or ran",
		Long: `Print an application's spec with its defaults filled in, and the git commit of its project. It can be
submitted, which sends the files as they are now; yarnctl rerun uses the very same ones.`,
		Example: `  yarnctl spec train > again.yaml
  yarnctl spec train --files`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, _ []string) error {
			submitted, err := app.Submitted(ctx)
			if err != nil {
				return err
			}
			if files {
				return p.result(map[string]any{"files": submitted.Files, "commits": submitted.Commits}, func() { p.printSubmittedFiles(submitted.Files) })
			}
			text, err := specYAML(submitted.Spec)
			if err != nil {
				return err
			}
			return p.result(submitted.Spec, func() { fmt.Fprintf(&p.text, "%s%s", describeCommits(submitted.Commits), text) })
		}),
	}
	command.Flags().BoolVar(&files, "files", false, "list the files that it was sent instead, each with its hash or time")
	return command
}

func describeCommits(commits map[string]client.Commit) (comments string) {
	for _, dir := range slices.Sorted(maps.Keys(commits)) {
		state := "with no changes"
		if commits[dir].Dirty {
			state = "with changes that were not committed"
		}
		comments += fmt.Sprintf("# %q was at the commit %s, %s\n", dir, commits[dir].Hash, state)
	}
	return comments
}

func (p *program) printSubmittedFiles(files []client.SubmittedFile) {
	rows := make([][]any, len(files))
	for n, file := range files {
		identity := file.Hash
		if identity == "" && !file.ModifiedAt.IsZero() {
			identity = file.ModifiedAt.Format(time.RFC3339)
		}
		rows[n] = []any{identity, words.Bytes(file.Size), strings.TrimPrefix(file.Source, "file://")}
	}
	p.table("HASH-OR-TIME SIZE FILE", rows)
}

// specYAML goes by way of JSON, which has the fields' names and order.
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
