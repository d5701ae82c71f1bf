package appdir

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
)

func FuzzOutputFolderName(f *testing.F) {
	for _, name := range []string{"3.2", "3.1.failed", "4.0", "-1.-1", "3.", "from.", "from.application_1_0001", "from.other"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		dir := Dir{FS: &withName{FS: Disk(), name: name}, Root: t.TempDir(), ID: "application_1_0001"}
		if err := dir.FS.MkdirAll(t.Context(), path.Join(dir.Outputs(), "fit", OutputName(3, 1)), vfs.Private); err != nil {
			t.Fatal(err)
		}
		folders, err := dir.OutputFolders(t.Context(), "fit")
		if err != nil && strings.HasPrefix(name, earlierPrefix) {
			return // there is no earlier run
		}
		if err != nil || !slices.ContainsFunc(folders, func(f OutputFolder) bool { return f.Index == 3 && f.try >= 1 }) {
			t.Errorf("got %v, %v", folders, err)
		}
	})
}
