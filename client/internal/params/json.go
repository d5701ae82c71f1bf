package params

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// readJSON takes one object after another, or a list of them. A key that a row lacks is empty, as null is.
func readJSON(data []byte, b *builder) error {
	known := map[string]bool{}
	err := eachObject(data, func(line int, object map[string]json.RawMessage) error {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if !known[key] {
				known[key] = true
				if err := b.addColumn(line, key); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return eachObject(data, func(line int, object map[string]json.RawMessage) error {
		row := make([]string, len(b.columns))
		for n, column := range b.columns {
			if json.Unmarshal(object[column], &row[n]) != nil {
				row[n] = string(object[column])
			}
		}
		return b.addRow(line, row)
	})
}

func eachObject(data []byte, visit func(line int, object map[string]json.RawMessage) error) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	inList := bytes.HasPrefix(bytes.TrimSpace(data), []byte("["))
	if inList {
		_, _ = decoder.Token() // it is that bracket
	}
	line, counted := 1, 0
	nextLine := func() int {
		start := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n,"))
		line += bytes.Count(data[counted:max(start, counted)], []byte("\n"))
		counted = max(start, counted)
		return line
	}
	for decoder.More() {
		var object map[string]json.RawMessage
		if at := nextLine(); decoder.Decode(&object) != nil || len(object) == 0 {
			return notAnObject(at)
		}
		if err := visit(line, object); err != nil {
			return err
		}
	}
	if rest := string(bytes.TrimSpace(data[decoder.InputOffset():])); (inList && rest != "]") || (!inList && rest != "") {
		return notAnObject(nextLine())
	}
	return nil
}

func notAnObject(line int) error {
	return fmt.Errorf(`line %d is not a JSON object with the values of one task, such as {"lr": 0.1}`, line)
}
