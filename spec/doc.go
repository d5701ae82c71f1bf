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
