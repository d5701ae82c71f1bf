package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCommittedCodeIsCurrent(t *testing.T) {
	const root = "../.."
	files, err := generate(t.Context(), root)
	if err != nil {
		t.Fatal(err)
	}
	names, err := stale(root, files)
	if err != nil {
		t.Fatal(err)
	}
	if len(names) > 0 {
		t.Errorf("out of date, run `go generate ./proto`: %v", names)
	}
}

func TestStaleFindsChangedMissingAndOrphanedFiles(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"same.pb.go", "changed.pb.go", "orphan.connect.go", "written.go"} {
		if err := os.WriteFile(filepath.Join(root, name), []byte("old"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := stale(root, map[string]string{"same.pb.go": "old", "changed.pb.go": "new", "missing.pb.go": "new"})
	if want := []string{"changed.pb.go", "missing.pb.go", "orphan.connect.go"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("stale = %v, %v; want %v", got, err, want)
	}
}
