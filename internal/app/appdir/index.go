package appdir

import (
	"context"
	"encoding/base64"
	"path"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// The index spells what a listing shows of each history in the name of an empty folder, since a NameNode lists a thousand
// names in the time that one file takes. It can be made again from the records, so failing to write it is no error.

// longestName is what HDFS and local disks allow.
const longestName = 255

// Index returns the folder of the index under a root.
func Index(root string) string { return path.Join(root, "index") }

// AddToIndex notes an ended application, unless its name and tags are too long for that.
func (d Dir) AddToIndex(ctx context.Context, app *pb.Application) {
	summary, _ := proto.Marshal(&pb.Application{ // the record that has the same text could be encoded
		Name: app.GetName(), Queue: app.GetQueue(), Tags: app.GetTags(), SubmittedAt: app.GetSubmittedAt(), Attempt: app.GetAttempt(),
		Outcome: &pb.Outcome{Status: app.GetOutcome().GetStatus(), At: app.GetOutcome().GetAt()},
	})
	// A local run needs none, since its disk is quick.
	if name := d.ID + "." + base64.RawURLEncoding.EncodeToString(summary); len(name) <= longestName && d.Owner != "" {
		_ = d.FS.MkdirAll(ctx, path.Join(Index(d.Root), name), vfs.Private)
	}
}

// ParseIndexEntry returns the summary that a name spells, or nil.
func ParseIndexEntry(name string) *pb.Application {
	id, text, _ := strings.Cut(name, ".")
	summary, err := base64.RawURLEncoding.DecodeString(text)
	app := &pb.Application{}
	if err != nil || proto.Unmarshal(summary, app) != nil || app.GetOutcome() == nil {
		return nil
	}
	app.Id = id
	return app
}
