// Package project lists what is sent of a project's folder, and writes that as a layer.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	"github.com/yarnctl/yarnctl/internal/files/archive"
	"github.com/yarnctl/yarnctl/internal/files/cache"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Every container makes a copy of the project, and every edit uploads all of it.
const (
	maxSize    = 500_000_000
	maxEntries = 100_000
)

// Listing is what is sent of a folder.
type Listing struct {
	// Dir has no links in it.
	Dir   string
	Files int
	// LeftOut names what is not sent, without what is inside that.
	LeftOut []string

	size    int64
	members []archive.Member
}

// List applies the rules to a folder. inner, which may be nil, is the listing of a folder within it: what that leaves
// out is left out here too. The errors say what the user can do.
func List(ctx context.Context, dir string, inner *Listing) (*Listing, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be opened (%w); a relative path is taken from the spec's folder", dir, errors.Unwrap(err))
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name the folder that it is in", dir)
	}
	l := &Listing{Dir: resolved}
	if holdsHome(l.Dir) && !paths.Exists(l.Dir, IgnoreFile) {
		return nil, fmt.Errorf("%s is your home folder, or holds it; move the project into a folder of its own, "+
			"or give the workdir as none, or say what to send in a %s there", dir, IgnoreFile)
	}
	r, err := readRules(ctx, l.Dir)
	if err != nil {
		return nil, err
	}
	refused := map[string]bool{}
	if inner != nil {
		for _, name := range inner.LeftOut {
			refused[filepath.Join(inner.Dir, name)] = true
		}
	}
	keep := func(m archive.Member) bool { return !refused[m.Path] && l.consider(r, m) }
	err = archive.WalkSome(ctx, l.Dir, keep, func(m archive.Member) error { return l.add(ctx, r, m) })
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case l.size > maxSize, len(l.members) > maxEntries:
		return nil, l.tooLarge()
	case err != nil:
		return nil, fmt.Errorf("%w, or list it in %s", err, IgnoreFile)
	}
	return l, nil
}

// Sends reports whether a path without links is the folder, or is sent with it. The listing may be nil.
func (l *Listing) Sends(path string) bool {
	return l != nil && (path == l.Dir || slices.ContainsFunc(l.members, func(m archive.Member) bool { return filepath.Join(l.Dir, m.Name) == path }))
}

func holdsHome(dir string) bool {
	home, err := os.UserHomeDir()
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	return err == nil && paths.IsWithin(home, dir)
}

// consider reports whether an entry is to be visited. A link to a folder counts as a folder.
func (l *Listing) consider(r *rules, m archive.Member) bool {
	info, err := os.Stat(m.Path)
	isFolder := err == nil && info.IsDir()
	decided := r.decide(m.Name, m.Path, isFolder)
	if err == nil && !isFolder && !info.Mode().IsRegular() {
		decided = leftOut
	}
	if isFolder {
		r.folders[m.Name] = decided
	}
	if decided == leftOut && r.folders[filepath.Dir(m.Name)] != searched {
		l.LeftOut = append(l.LeftOut, m.Name)
	}
	return decided != leftOut
}

func (l *Listing) add(ctx context.Context, r *rules, m archive.Member) error {
	switch {
	case r.folders[m.Name] == searched:
		return nil
	case m.Info.IsDir() && m.Path != filepath.Join(l.Dir, m.Name) && holdsHome(m.Path):
		return fmt.Errorf("%s is a link to your home folder; remove it", filepath.Join(l.Dir, m.Name))
	case m.Info.IsDir():
		if err := r.enter(ctx, m.Path, m.Name); err != nil {
			return err
		}
	case m.Link == "":
		l.Files++
		l.size += m.Info.Size()
	}
	l.members = append(l.members, m)
	if len(l.members) > maxEntries {
		return fs.SkipAll
	}
	return nil
}

func (l *Listing) tooLarge() error {
	limit, show := "500 MB", words.Bytes[int64]
	weight := func(m archive.Member) int64 { return m.Info.Size() }
	if l.size <= maxSize {
		limit, show = "100,000 files", func(count int64) string { return words.Count(int(count), "file") }
		weight = func(archive.Member) int64 { return 1 }
	}
	weights := map[string]int64{}
	for _, m := range l.members {
		top, _, _ := strings.Cut(m.Name, "/")
		weights[top] += weight(m)
	}
	largest := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b)) })
	largest = largest[:min(len(largest), 3)]
	for i, name := range largest {
		largest[i] = fmt.Sprintf("%s (%s)", name, show(weights[name]))
	}
	return fmt.Errorf("%s holds over %s to send, most of it in %s; list what the job does not need in %s, "+
		"and put data on HDFS with yarnctl fs put, or under files", l.Dir, limit, strings.Join(largest, ", "), IgnoreFile)
}

// Version changes whenever the layer would.
func (l *Listing) Version() string {
	version := cache.NewVersion()
	for _, m := range l.members {
		var stamp cache.Stamp
		if m.Info.Mode().IsRegular() {
			stamp = cache.StampOfFile(m.Path)
		}
		version.Add(stamp, m.Name, m.Link, m.Info.Mode().String())
	}
	return version.String()
}

// Size is that of its files.
func (l *Listing) Size() int64 { return l.size }

// AddTo adds its files to a layer.
func (l *Listing) AddTo(ctx context.Context, w *layer.Writer) error {
	for _, m := range l.members {
		if err := cmp.Or(ctx.Err(), addMember(w, m)); err != nil {
			return err
		}
	}
	return nil
}

func addMember(w *layer.Writer, m archive.Member) error {
	e := &pb.LayerEntry{Name: []byte(m.Name), Permissions: uint32(m.Info.Mode().Perm()), Folder: m.Info.IsDir(), Link: []byte(m.Link)}
	if !m.Info.Mode().IsRegular() {
		return w.Add(e, nil)
	}
	file, err := os.Open(m.Path)
	if err != nil {
		return fmt.Errorf("%w; list it in %s if the job does not need it", err, IgnoreFile)
	}
	defer file.Close()
	e.Size = m.Info.Size()
	e.ModifiedAt = archive.PackedTime
	return w.Add(e, file)
}

// Members returns the files, folders and links that are sent. The caller must not change them.
func (l *Listing) Members() []archive.Member { return l.members }
