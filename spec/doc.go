// Package spec reads and checks the description of an application: its services, their scripts, sizes and files.
//
//	s, err := spec.Load("app.yaml", "services.worker.instances=8")
//	if err != nil {
//		log.Fatal(err) // every mistake, one a line
//	}
//
// A spec is YAML or JSON, and every spec of Skein 0.8.2 is one. A [Spec] built in Go gets the same checks and
// defaults from [Spec.Resolve]. Only the text is judged: no file that a spec names is opened.
// The fields are described in docs/spec.md.
package spec

// To add a field:
//  1. Declare it in its struct, with a JSON tag. Reading, --set, copying and suggestions follow from the type.
//  2. Give it its default and its checks in the resolver's method for that struct.
//  3. Add its row to docs/spec.md, and any range or enum to schemaRules in schema_test.go.
//  4. Run go generate ./spec, which writes schema.json from the type and that row.
