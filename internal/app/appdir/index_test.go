package appdir

import (
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func FuzzIndexEntry(f *testing.F) {
	f.Add("a/b.c é")
	f.Add(strings.Repeat("long", 100))
	f.Fuzz(func(t *testing.T, name string) {
		ParseIndexEntry(name)
		dir := Dir{FS: Disk(), Root: t.TempDir(), ID: "application_1_0001", Owner: "alice"}
		name = strings.ToValidUTF8(name, "")
		dir.AddToIndex(t.Context(), &pb.Application{Name: name, Outcome: &pb.Outcome{At: 1}})
		entries, _ := vfs.Names(t.Context(), dir.FS, Index(dir.Root)) // there is none for a long name
		if len(entries) == 0 && len(name) < 100 {
			t.Error("it was not added")
		}
		for _, entry := range entries {
			if app := ParseIndexEntry(entry); app.GetId() != dir.ID || app.GetName() != name {
				t.Errorf("%s is %v", entry, app)
			}
		}
	})
}
