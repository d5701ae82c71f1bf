package local

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// A problem becomes part of the state, and one text there that is not UTF-8 would keep all of it from being saved or sent.
func TestProblemWithALatin1NameCanBeSaved(t *testing.T) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	tooLong := strings.Repeat("caf\xe9", 100)
	dir := appdir.Dir{FS: appdir.Disk(), Root: t.TempDir(), ID: "app"}
	source := filepath.Join(dir.Root, "env.tar")
	if err := errors.Join(
		w.WriteHeader(&tar.Header{Name: tooLong, Mode: 0o600}), w.Close(),
		os.WriteFile(source, packed.Bytes(), 0o600), os.MkdirAll(dir.Staging(), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	files := []*pb.File{{Name: "env", Path: source, Archive: true}}
	problem := NewMachine(dir, "").Check(t.Context(), files)
	if _, err := proto.Marshal(problem); err != nil || !strings.Contains(problem.GetMessage(), "cannot unpack") {
		t.Errorf("the problem %q: %v", problem.GetMessage(), err)
	}
}
