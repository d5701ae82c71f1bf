package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestIsWithinComparesWholeNames(t *testing.T) {
	for _, c := range []struct {
		name, dir string
		want      bool
	}{{"/usr", "/usr", true}, {"/usr/bin", "/usr", true}, {"/usr", "/", true}, {"/usr2", "/usr", false}, {"/", "/usr", false}} {
		if got := IsWithin(c.name, c.dir); got != c.want {
			t.Errorf("IsWithin(%q, %q) = %v", c.name, c.dir, got)
		}
	}
}

func TestCopyReplacesNothing(t *testing.T) {
	dir := t.TempDir()
	from, to := filepath.Join(dir, "from"), filepath.Join(dir, "to")
	if err := os.WriteFile(from, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Copy(from, to, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := Copy(os.DevNull, to, 0o700); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second copy gave %v", err)
	}
	if content, err := os.ReadFile(to); string(content) != "text" {
		t.Errorf("the copy holds %q, %v", content, err)
	}
}
