package appdir

import (
	"context"
	"errors"
	"regexp"
	"testing"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
)

// withName lists one more name in every folder, and only once.
type withName struct {
	vfs.FS
	name   string
	listed bool
}

func (w *withName) List(ctx context.Context, folder string) ([]vfs.Info, error) {
	if w.listed {
		return nil, errors.New("it was listed again")
	}
	w.listed = true
	entries, err := w.FS.List(ctx, folder)
	return append(entries, vfs.Info{Name: w.name}), err
}

func FuzzAStrayNameIsNoClaim(f *testing.F) {
	claimName := regexp.MustCompile(`^([1-9]\d*)?\d{6}$`)
	for _, name := range []string{"7", "+00002", "0000002", "-00001", Draft("000002")} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if claimName.MatchString(name) {
			return
		}
		run := Dir{FS: &withName{FS: Disk(), name: name}, Root: t.TempDir()}.Run("nightly")
		if err := run.Claim(t.Context(), 1, "application_1_0001", ""); err != nil {
			t.Fatal(err)
		}
		if claim, err := run.Latest(t.Context()); err != nil || claim.Number != 1 {
			t.Errorf("got claim %d, %v", claim.Number, err)
		}
	})
}
