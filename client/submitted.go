package client

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/container/launch"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Submitted is what an application runs, or ran.
type Submitted struct {
	// Spec is the one in force. It is resolved, and can be submitted. It has no master.security.
	Spec *spec.Spec `json:"spec"`
	// Files are those that its services were shipped, workdirs and the layers of Python included.
	Files []SubmittedFile `json:"files"`
	// Commits has the state of each workdir that was in a git checkout, by its path.
	Commits map[string]Commit `json:"commits"`
}

// SubmittedFile identifies a file that was shipped.
type SubmittedFile struct {
	Source string `json:"source"`
	// Hash is as in [CacheEntry]. A file that was read where it is has none, and goes by its Size and ModifiedAt.
	Hash       string    `json:"hash,omitzero"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at,omitzero"`
}

// Commit is the state of a git checkout.
type Commit struct {
	Hash string `json:"hash"`
	// Dirty is set if it had changes that were not committed.
	Dirty bool `json:"dirty"`
}

// Submitted reads the history, which has the spec from the submission on. It fails with [ErrNotFound] for an application
// that kept none.
func (a *Application) Submitted(ctx context.Context) (*Submitted, error) {
	o, err := a.observe(ctx)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	ran, _, err := a.inForce(ctx, o)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	s := &Submitted{Spec: ran.Spec, Files: []SubmittedFile{}, Commits: map[string]Commit{}}
	for dir, commit := range ran.Manifest.GetCommits() {
		s.Commits[dir] = Commit{Hash: commit.GetHash(), Dirty: commit.GetDirty()}
	}
	for _, files := range ran.Manifest.GetFiles() {
		s.Files = append(s.Files, convert(files.GetFiles(), toSubmittedFile)...)
	}
	slices.SortFunc(s.Files, func(a, b SubmittedFile) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Hash, b.Hash))
	})
	s.Files = slices.Compact(s.Files)
	return s, nil
}

func toSubmittedFile(file *pb.File) SubmittedFile {
	f := SubmittedFile{Source: file.GetSource(), Hash: file.GetDigest(), Size: file.GetSize()}
	if launch.IsUpload(file) {
		f.Hash = path.Base(path.Dir(file.GetPath()))
	}
	if f.Hash == "" {
		f.ModifiedAt = toTime(file.GetModifiedAt())
	}
	return f
}

// inForce returns the history's copy of the revision that an observation shows, and the tables of parameters.
func (a *Application) inForce(ctx context.Context, o *observation) (ran *revision.Revision, tables map[string]*pb.Table, err error) {
	if o.Type != applicationType {
		return nil, nil, errkind.Errorf(ErrInvalid, "%s is a %s application, which has no spec", a.id, o.Type)
	}
	update := o.state.GetApplication().GetUpdate()
	err = cmp.Or(o.missingState(), a.withDir(ctx, o.report, func(dir appdir.Dir) error {
		manifest, stored, err := readKept(ctx, dir, update)
		if err == nil {
			tables = stored.GetServices()
			ran, err = revision.Of(update, manifest)
		}
		return err
	}))
	return ran, tables, fileError(err)
}

// filesOf returns what a service was shipped, and is never nil.
func filesOf(ran *revision.Revision, service string) *pb.Files {
	return cmp.Or(ran.Manifest.GetFiles()[service], &pb.Files{})
}
