package spec

import _ "embed"

//go:generate go test -run=TestSchemaIsCurrent -update
//go:embed schema.json
var schema string

// Schema returns a JSON Schema (draft 2020-12) of a spec, for editors.
// It leaves rules between fields, such as cycles in depends, to [Parse].
func Schema() []byte { return []byte(schema) }
