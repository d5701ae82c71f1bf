package appdir

import (
	"context"
	"testing"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// removesAfterList stands for another process that removes a file just after each listing.
type removesAfterList struct {
	vfs.FS
	file string
}

func (r removesAfterList) List(ctx context.Context, name string) ([]vfs.Info, error) {
	entries, err := r.FS.List(ctx, name)
	if err != nil {
		return nil, err
	}
	return entries, r.RemoveAll(ctx, r.file)
}

func TestAManifestThatIsRemovedHidesNoOther(t *testing.T) {
	dir := Dir{FS: Disk(), Root: t.TempDir(), ID: "application_1_0001"}
	if err := dir.WriteManifest(t.Context(), &pb.Manifest{SubmittedAt: 1}, nil); err != nil {
		t.Fatal(err)
	}
	for update, at := range map[string]int64{"a": 2, "b": 3} {
		if err := dir.WriteUpdate(t.Context(), update, &pb.Manifest{SubmittedAt: at}); err != nil {
			t.Fatal(err)
		}
	}
	dir.FS = removesAfterList{dir.FS, manifestIn(dir.Staging(), "a")}
	found, err := dir.ManifestsIn(t.Context(), dir.Staging())
	if err != nil || len(found) != 2 || found[0].GetSubmittedAt() != 1 || found[1].GetSubmittedAt() != 3 {
		t.Errorf("got %v, %v", found, err)
	}
	if found, err := dir.ManifestsIn(t.Context(), dir.Staging()+"-gone"); err != nil || len(found) != 0 {
		t.Errorf("a folder that is gone has %v, %v", found, err)
	}
}
