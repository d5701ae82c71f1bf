// Package params reads the file that gives a service's tasks their parameters, as people save it. Values are text, and
// stay as they were written. Where a file could mean two things, the error names the line.
package params

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// MaxSize keeps the table well within a master of the default size.
	MaxSize = 64 << 20
	// maxRow is well under what Linux lets a program's variables come to, and maxValue what it allows for one.
	maxRow   = 1 << 20
	maxValue = 127 << 10
)

// Read reads a file in the format that its name suggests: plain lines, JSON, or else separated values.
func Read(path string) (*pb.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; a relative path is taken from the spec's folder", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	table, err := Parse(data, filepath.Ext(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return table, nil
}

// Parse is [Read] for UTF-8 text and the ending of a name.
func Parse(data []byte, ending string) (*pb.Table, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %s; put the data in a file of its own, and only its keys here", words.Bytes(MaxSize))
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n")) // as Excel saves on a Mac
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as CSV in UTF-8", number)
		}
	}
	read := readSeparated
	switch strings.ToLower(ending) {
	case ".txt":
		read = readLines
	case ".jsonl", ".ndjson", ".json":
		read = readJSON
	}
	b := &builder{}
	if err := read(data, b); err != nil {
		return nil, err
	}
	if b.rows == 0 {
		return nil, errors.New("it has no row of values, so there is no task to run")
	}
	return &pb.Table{Columns: b.columns, Values: b.values}, nil
}

type builder struct {
	columns []string
	values  []byte
	rows    int
}

func (b *builder) addColumn(line int, name string) error {
	for _, other := range b.columns {
		if spec.ParamVariable(other) == spec.ParamVariable(name) {
			return fmt.Errorf("line %d: the columns %q and %q would both be %s; rename one", line, other, name, spec.ParamVariable(name))
		}
	}
	const maxColumns, maxName = 1000, 200
	if len(b.columns) == maxColumns || len(name) > maxName || strings.Contains(name, "\x00") {
		return fmt.Errorf("line %d: there can be %d columns, each with a name of up to %d bytes of text", line, maxColumns, maxName)
	}
	b.columns = append(b.columns, name)
	return nil
}

func (b *builder) addRow(line int, values []string) error {
	start := len(b.values)
	for _, value := range values {
		if len(value) > maxValue || strings.Contains(value, "\x00") {
			return fmt.Errorf("line %d: a variable cannot hold a NUL, nor more than %s; put that value in a file", line, words.Bytes(maxValue))
		}
		b.values = append(append(b.values, value...), 0)
	}
	b.rows++
	switch {
	case len(b.values)-start > maxRow:
		return fmt.Errorf("line %d: a row can have %s; put its data in a file", line, words.Bytes(maxRow))
	case b.rows > spec.MaxTasks, len(b.values) > MaxSize:
		return fmt.Errorf("line %d: the limit is %d tasks, and %s of values; have each task do more", line, spec.MaxTasks, words.Bytes(MaxSize))
	}
	return nil
}

func readLines(data []byte, b *builder) error {
	b.columns = []string{"line"}
	number := 0
	for line := range strings.Lines(string(data)) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		if err := b.addRow(number, []string{strings.TrimRight(line, "\r\n")}); err != nil {
			return err
		}
	}
	return nil
}
