// Package appdir lays out an application's files under a staging root:
//
//	apps/ID/manifest     what was submitted, with the key; removed when the application is over
//	apps/ID/manifest.U   the same for each update
//	apps/ID/journal/     the master's journal
//	apps/ID/lease/       the term of the client's lease, if it has one
//	history/ID/record    how it ended; record.names/ stands in for it if no file could be written
//	history/ID/manifest  what was submitted, without the key and the secrets; and manifest.U
//	history/ID/params    the rows of its tasks, and in tries how each went
//	history/ID/events/   what happened, and in usage/ what it used; see package history
//	history/ID/logs/     the logs of a local run, or copies of those that YARN may lose; see package logcopy
//	index/ID.SUMMARY     an empty folder for each history, so that they can be listed without being read
//	outputs/ID/          the outputs that yarnctl keeps; see outputs.go
//	runs/HASH/           the claims on a run id; see runs.go
//
// Every folder is private to its owner.
package appdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// The versions of the stored formats.
const (
	manifestVersion = 1
	recordVersion   = 1
	tasksVersion    = 1
)

// maxFileSize is far above any manifest or record that the limits on a spec allow.
const maxFileSize = 1 << 30

// Dir is one application's place under a staging root.
type Dir struct {
	FS   vfs.FS
	Root string
	ID   string
	// Owner must own what is read, so that another user cannot plant a key. Empty accepts anyone.
	Owner string
}

// Apps returns the folder that holds the staging directories under a root.
func Apps(root string) string { return path.Join(root, "apps") }

// Histories returns the folder that holds the histories under a root.
func Histories(root string) string { return path.Join(root, "history") }

// Staging is the folder that lasts as long as the application.
func (d Dir) Staging() string { return path.Join(Apps(d.Root), d.ID) }

// Journal is the folder of the master's journal.
func (d Dir) Journal() string { return path.Join(d.Staging(), "journal") }

// History is the folder that outlives the application.
func (d Dir) History() string { return path.Join(Histories(d.Root), d.ID) }

// LocalLogs is the log folder of a container in a local run.
func (d Dir) LocalLogs(container string) string { return filepath.Join(d.History(), "logs", container) }

// LogCopies is the folder that holds the copies of containers' logs.
func (d Dir) LogCopies() string { return path.Join(d.History(), "logs") }

// LogCopy is the folder of one container's copy.
func (d Dir) LogCopy(container string) string { return path.Join(d.LogCopies(), container) }

func (d Dir) record() string { return path.Join(d.History(), "record") }

// ReadRecord fails with [fs.ErrNotExist] until the application has been closed.
func (d Dir) ReadRecord(ctx context.Context) (*pb.Record, error) {
	record := &pb.Record{}
	err := d.read(ctx, d.record(), record)
	if errors.Is(err, fs.ErrNotExist) {
		err = d.readSpeltRecord(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	return record, checkVersion(d.record(), record.GetVersion(), recordVersion)
}

// Closed reports whether the record has taken the place of the staging directory.
func (d Dir) Closed(ctx context.Context) (bool, error) {
	if _, err := d.FS.Stat(ctx, manifestIn(d.Staging(), "")); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	_, err := d.ReadRecord(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Close saves the record, unless someone else has saved one, and only then removes the staging directory.
func (d Dir) Close(ctx context.Context, record *pb.Record) error {
	if err := d.saveRecord(ctx, record); err != nil {
		return err
	}
	var indexing sync.WaitGroup
	defer indexing.Wait()
	indexing.Go(func() { d.AddToIndex(ctx, record.GetState().GetApplication()) })
	return d.FS.RemoveAll(ctx, d.Staging())
}

// saveRecord saves the record, unless someone else has saved one.
func (d Dir) saveRecord(ctx context.Context, record *pb.Record) error {
	record.Version = recordVersion
	if err := d.publishMessage(ctx, d.record(), record); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// publishMessage is [Dir.Publish] for a message. It makes the folder if need be.
func (d Dir) publishMessage(ctx context.Context, name string, message proto.Message) error {
	data, err := proto.Marshal(message)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", name, err)
	}
	if err := d.FS.MkdirAll(ctx, path.Dir(name), vfs.Private); err != nil {
		return err
	}
	return d.Publish(ctx, Draft(name), name, data)
}

// Publish writes data under the name draft and renames it, so that no reader sees a part. It fails with [fs.ErrExist]
// rather than overwrite.
func (d Dir) Publish(ctx context.Context, draft, name string, data []byte) error {
	err := WriteFile(ctx, d.FS, draft, data)
	if err == nil {
		err = d.FS.Rename(ctx, draft, name)
	}
	if err != nil {
		_ = d.FS.RemoveAll(ctx, draft) // the first error is the one to report
	}
	return err
}

func checkVersion(name string, found, known int32) error {
	if found > known {
		return fmt.Errorf("%s was written by a newer yarnctl (format %d; this one reads up to %d): upgrade yarnctl", name, found, known)
	}
	if found < 1 {
		return fmt.Errorf("%s is damaged: it has no format version", name)
	}
	return nil
}

func (d Dir) write(ctx context.Context, name string, message proto.Message) error {
	data, err := proto.Marshal(message)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", name, err)
	}
	return WriteFile(ctx, d.FS, name, data)
}

func (d Dir) read(ctx context.Context, name string, message proto.Message) error {
	data, err := d.ReadFile(ctx, name)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(data, message); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

func (d Dir) checkOwner(ctx context.Context, name string) error {
	info, err := d.FS.Stat(ctx, name)
	if err != nil {
		return err
	}
	if d.Owner != "" && info.Owner != d.Owner {
		return fmt.Errorf("%s belongs to %s, not to %s, so it is not to be trusted: %w", name, info.Owner, d.Owner, fs.ErrPermission)
	}
	return nil
}

// ReadFile returns a file's content. It refuses a file that does not belong to d.Owner.
func (d Dir) ReadFile(ctx context.Context, name string) ([]byte, error) {
	if err := d.checkOwner(ctx, name); err != nil {
		return nil, err
	}
	file, err := d.FS.Open(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return data, nil
}
