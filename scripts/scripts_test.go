package scripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAHalfMadeVirtualenvIsNotTakenForComplete(t *testing.T) {
	cache := t.TempDir()
	// Debian's Python without python3-venv makes the folder, and then fails.
	python := filepath.Join(cache, "python")
	if err := os.WriteFile(python, []byte("#!/bin/bash\nmkdir -p \"${!#}\"\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PYTHON", python)
	t.Setenv("XDG_CACHE_HOME", cache)
	for _, try := range []string{"first", "second"} {
		if out, err := exec.Command("./framework", "jax").CombinedOutput(); err == nil {
			t.Errorf("the %s run succeeded: %s", try, out)
		}
	}
}
