package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/archive"
	"github.com/yarnctl/yarnctl/internal/bootstrap"
	"github.com/yarnctl/yarnctl/internal/cache"
	"github.com/yarnctl/yarnctl/internal/launch"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	parallelFiles = 4
	// announceFrom is the size from which an upload takes long enough to be worth a word.
	announceFrom = 8 << 20
)

// shipment is the files of a submission.
type shipment struct {
	sources []*source
	// scratch holds the archives made of local folders.
	scratch string
}

// source is one file, however many services use it.
type source struct {
	uri  string
	uses []use
	// stored says where the nodes fetch it. For a local file it is nil until the cache has it.
	stored *pb.File
	packed bool
	item   cache.Item
	place  string
}

// use is one entry under files. The service of a yarnctl binary is "".
type use struct {
	service, name string
	file          spec.File
}

func (u use) field() string {
	if u.service == "" {
		return runtimeVariable
	}
	return fieldOf(u.service, "files."+u.name)
}

// usesOf lists the files of services in a fixed order.
func usesOf(services map[string]spec.Service) []use {
	var uses []use
	for _, service := range slices.Sorted(maps.Keys(services)) {
		for _, name := range slices.Sorted(maps.Keys(services[service].Files)) {
			uses = append(uses, use{service, name, services[service].Files[name]})
		}
	}
	return uses
}

func (s *shipment) add(u use) {
	at := slices.IndexFunc(s.sources, func(other *source) bool { return other.uri == u.file.Source })
	if at < 0 {
		at, s.sources = len(s.sources), append(s.sources, &source{uri: u.file.Source})
	}
	s.sources[at].uses = append(s.sources[at].uses, u)
}

func (s *shipment) close() {
	if s.scratch != "" {
		_ = os.RemoveAll(s.scratch) // it is in the system's temporary folder
	}
}

func (s *shipment) remoteURIs() []string {
	var uris []string
	for _, source := range s.sources {
		if source.item.Path == "" {
			uris = append(uris, launch.Location(source.stored).String())
		}
	}
	return uris
}

// checkFiles finds every file, and whether it has to be uploaded.
func (p *preparation) checkFiles(ctx context.Context) error {
	binaries, err := p.client.nodeBinaries()
	if err != nil {
		p.refuse("", err.Error(), runtimeAdvice+"; on a Mac, set GOOS=linux for that build")
	}
	for _, b := range binaries {
		if !b.static {
			p.warn("%s was built with cgo, so it may not start on the nodes and needs far more virtual memory; build it with `make build`", b.path)
		}
		file := spec.File{Source: "file://" + b.path, Type: spec.TypeFile, Visibility: spec.VisibilityPrivate}
		p.add(use{name: bootstrap.RuntimeName(nodeCPUs[b.arch]), file: file})
	}
	for _, u := range usesOf(p.services) {
		p.add(u)
	}

	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(parallelFiles)
	for _, s := range p.sources {
		local, isLocal := s.uses[0].file.LocalPath()
		if !isLocal {
			checks.Go(func() error { return p.checkRemote(ctx, s) })
		} else if info := p.checkLocal(s.uses, local); info != nil && p.fs != nil {
			if s.packed = info.IsDir(); s.packed && p.scratch == "" {
				if p.scratch, err = os.MkdirTemp("", "yarnctl"); err != nil {
					return errors.Join(err, checks.Wait())
				}
			}
			checks.Go(func() error { return p.lookUp(ctx, s, local) })
		}
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	p.plan.Files = []PlannedFile{}
	for _, s := range p.sources {
		switch {
		case s.item.Path == "" && s.stored != nil:
			p.plan.Files = append(p.plan.Files, PlannedFile{Source: s.uri, Size: s.stored.GetSize(), Action: "direct"})
		case s.stored != nil:
			p.plan.Files = append(p.plan.Files, PlannedFile{Source: s.uri, Size: s.item.Size, Action: "cached"})
		case s.item.Path != "":
			p.plan.Files = append(p.plan.Files, PlannedFile{Source: s.uri, Size: s.item.Size, Action: "upload"})
		}
	}
	return nil
}

func (f *findings) refuseFile(uses []use, message, suggestion string) {
	for _, u := range uses {
		f.refuse(u.field(), message, suggestion)
	}
}

// checkLocal returns nil if the file cannot be shipped.
func (f *findings) checkLocal(uses []use, name string) fs.FileInfo {
	info, err := os.Stat(name)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		f.refuseFile(uses, name+" is neither a file nor a folder", "save its content to a file first")
		return nil
	}
	if err == nil {
		var file *os.File
		if file, err = os.Open(name); err == nil {
			err = file.Close()
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		f.refuseFile(uses, name+" does not exist", "a relative path is taken from the spec's folder; for a file on HDFS write hdfs:///PATH")
		return nil
	} else if err != nil {
		f.refuseFile(uses, err.Error(), "")
		return nil
	}
	if !info.IsDir() {
		f.checkArchiveName(uses, name)
	}
	return info
}

func (f *findings) checkArchiveName(uses []use, name string) {
	for _, u := range uses {
		if u.file.Type == spec.TypeArchive && !archive.YARNUnpacks(name) {
			f.refuse(u.field(), "YARN would leave "+path.Base(name)+" packed", "use a .tar.gz, .tgz, .tar, .zip or .jar")
		}
	}
}

func (p *preparation) checkRemote(ctx context.Context, s *source) error {
	location, err := p.cluster.Config().Resolve(s.uri)
	if err != nil {
		p.refuseFile(s.uses, err.Error(), "")
		return nil
	}
	if location.Scheme != "hdfs" {
		p.refuseFile(s.uses, "files cannot come from "+location.Scheme+"://", "use a local path, file://, hdfs:// or viewfs://")
		return nil
	}
	// YARN writes the last part of the path into its launch script, unescaped.
	if strings.ContainsAny(path.Base(location.Path), "$`\"\\\n'") {
		p.refuseFile(s.uses, "YARN's shell commands would misread the name of "+s.uri, "rename it without quotes, $ or backslashes")
		return nil
	}
	file := &pb.File{Source: s.uri, Scheme: location.Scheme, Authority: location.Authority, Path: location.Path}
	for _, u := range s.uses {
		file.ModifiedAt = max(file.GetModifiedAt(), u.file.Timestamp)
	}
	info, problem, err := launch.Inspect(ctx, p.cluster, file)
	if problem != nil {
		p.refuseFile(s.uses, problem.GetMessage(), problem.GetHint())
	}
	if info == nil {
		return err
	}
	if !info.IsDir() {
		p.checkArchiveName(s.uses, location.Path)
	}
	file.Size, file.ModifiedAt = info.Size(), info.ModTime().UnixMilli()
	s.stored = file
	return nil
}

func (p *preparation) cache() cache.Cache {
	return cache.Cache{FS: p.fs, Root: p.root.Path, Owner: p.plan.User}
}

// lookUp hashes a local file, or the archive of a local folder, and asks the cache for it.
func (p *preparation) lookUp(ctx context.Context, s *source, local string) (err error) {
	name := filepath.Base(local)
	if s.packed {
		name += ".tar.gz"
		local, err = packFolder(ctx, local, p.scratch)
	} else if s.uses[0].service == "" {
		name = "yarnctl"
	}
	if err == nil {
		s.item, err = cache.Describe(ctx, local, name)
	}
	if err != nil {
		p.refuseFile(s.uses, err.Error(), "")
		return ctx.Err()
	}
	entry, err := p.cache().Lookup(ctx, s.item)
	if errors.Is(err, fs.ErrPermission) {
		return nil // the check of the staging directory says so
	}
	p.found(s, entry)
	return err
}

func packFolder(ctx context.Context, folder, scratch string) (string, error) {
	file, err := os.CreateTemp(scratch, "folder")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(archive.PackDir(ctx, folder, file), file.Close())
}

func (p *preparation) found(s *source, entry cache.Entry) {
	if s.place = entry.Path; entry.Info != nil {
		s.stored = &pb.File{
			Source: s.uri, Scheme: p.root.Scheme, Authority: p.root.Authority, Path: entry.Path,
			Size: entry.Info.Size(), ModifiedAt: entry.Info.ModTime().UnixMilli(),
		}
	}
}

// upload puts into the cache whatever it lacks.
func (p *preparation) upload(ctx context.Context) error {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelFiles)
	for _, s := range p.sources {
		if s.stored != nil {
			continue
		}
		uploads.Go(func() error {
			if s.item.Size >= announceFrom {
				p.client.notify("uploading %s (%d MiB), once", s.item.Name, s.item.Size>>20)
			}
			entry, err := p.cache().Put(ctx, s.item, s.place)
			if err != nil {
				return fmt.Errorf("uploading %s: %w", strings.TrimPrefix(s.uri, "file://"), err)
			}
			p.found(s, entry)
			return nil
		})
	}
	return uploads.Wait()
}

// enter puts the files, which are all stored by now, into a manifest.
func (s *shipment) enter(manifest *pb.Manifest) {
	manifest.Files, manifest.Runtimes = map[string]*pb.Files{}, &pb.Files{}
	for _, source := range s.sources {
		for _, u := range source.uses {
			file := proto.CloneOf(source.stored)
			file.Name, file.Archive, file.Visibility = u.name, source.packed || u.file.Type == spec.TypeArchive, string(u.file.Visibility)
			if source.item.Path != "" && u.file.Visibility == spec.VisibilityPublic {
				file.Visibility = string(spec.VisibilityPrivate) // YARN wants a public file readable by all, and the cache is not
			}
			addFile(manifest, u.service, file)
		}
	}
}

func addFile(manifest *pb.Manifest, service string, file *pb.File) {
	files := manifest.GetRuntimes()
	if service != "" {
		if manifest.GetFiles()[service] == nil {
			manifest.Files[service] = &pb.Files{}
		}
		files = manifest.GetFiles()[service]
	}
	files.Files = append(files.Files, file)
}
