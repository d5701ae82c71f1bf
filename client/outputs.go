package client

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Output is a file among the outputs that yarnctl keeps.
type Output struct {
	Service string `json:"service"`
	// Index is that of the task that left it, or else the rank.
	Index int `json:"index"`
	// Path is where the script left it, from its own folder.
	Path string `json:"path"`
	Size int64  `json:"size"`
	URI  string `json:"uri"`
}

// OutputOptions narrows an application's outputs.
type OutputOptions struct {
	Service string
	// Failed adds what tasks left in a last try that did not succeed.
	Failed bool
	// Overwrite lets [Application.GetOutputs] replace local files.
	Overwrite bool
}

// keptFile is an [Output] with the way to read it.
type keptFile struct {
	Output
	store.File
}

// Outputs lists the files that the services' lists of outputs have matched, from the last try of each task or rank. A run
// that completes an earlier one has that one's too. It needs neither a master nor the history.
func (a *Application) Outputs(ctx context.Context, options OutputOptions) ([]Output, error) {
	files, err := a.keptFiles(ctx, options)
	return convert(files, func(f keptFile) Output { return f.Output }), fileError(err)
}

// GetOutputs copies each of [Application.Outputs] to DIR/SERVICE/INDEX/PATH. A file that is there with other content
// stays, and makes it fail with [ErrInvalid] once all the others have been copied.
func (a *Application) GetOutputs(ctx context.Context, dir string, options OutputOptions) ([]Output, error) {
	files, err := a.keptFiles(ctx, options)
	if err != nil {
		return nil, fileError(err)
	}
	conflicts := make([]string, len(files))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(staging.ParallelReads)
	for n, file := range files {
		group.Go(func() error {
			to := store.Local(filepath.Join(dir, file.Service, strconv.Itoa(file.Index), file.Name))
			if there, err := os.Lstat(to.Path); err == nil && !options.Overwrite {
				if same, err := isSameFile(groupCtx, file, to, there); same || err != nil {
					return err
				}
				conflicts[n] = to.Path
				return nil
			}
			return store.Copy(groupCtx, file.Place, to, store.CopyOptions{Progress: a.client.reporter().CopyProgress})
		})
	}
	err = group.Wait()
	conflicts = slices.DeleteFunc(conflicts, func(path string) bool { return path == "" })
	if err == nil && len(conflicts) > 0 {
		err = errkind.Errorf(ErrInvalid, "%s here would be replaced and stayed as it is, such as %s; choose another folder, or run: yarnctl outputs %s -o %s --force",
			words.Count(len(conflicts), "file"), conflicts[0], a.id, dir)
	}
	return convert(files, func(f keptFile) Output { return f.Output }), fileError(err)
}

func isSameFile(ctx context.Context, file keptFile, local store.Place, there fs.FileInfo) (bool, error) {
	if !there.Mode().IsRegular() || there.Size() != file.Size {
		return false, nil
	}
	return store.SameContent(ctx, file.Place, local)
}

func (a *Application) keptFiles(ctx context.Context, options OutputOptions) ([]keptFile, error) {
	kept, err := a.openOutputs(ctx)
	if err != nil {
		return nil, err
	}
	if options.Service != "" && !slices.Contains(kept.services, options.Service) {
		return nil, a.checkHasService(ctx, options.Service)
	}
	var files []keptFile
	for _, service := range kept.services {
		if options.Service == "" || options.Service == service {
			found, err := a.keptFilesOf(ctx, kept, service, options.Failed)
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		}
	}
	return files, nil
}

// checkHasService tells a mistyped name from a service that has left nothing.
func (a *Application) checkHasService(ctx context.Context, name string) error {
	o, err := a.observe(ctx)
	if err != nil {
		return err
	}
	names := convert(o.state.GetServices(), (*pb.Service).GetName)
	if len(names) > 0 && !slices.Contains(names, name) {
		return errkind.Errorf(ErrNotFound, "%s has no service %q; its services are %s", a.id, name, strings.Join(names, ", "))
	}
	return nil
}

func (a *Application) keptFilesOf(ctx context.Context, kept keptOutputs, service string, withFailed bool) ([]keptFile, error) {
	all, err := kept.dir.OutputFolders(ctx, service)
	if err != nil {
		return nil, err
	}
	folders := slices.DeleteFunc(slices.Clone(all), func(folder appdir.OutputFolder) bool { return folder.Failed && !withFailed })
	if left := len(all) - len(folders); left > 0 {
		a.client.notify("this leaves out the files of %s of %s that did not succeed; --failed adds them", words.Count(left, "task"), service)
	}
	found := make([][]keptFile, len(folders))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(staging.ParallelReads)
	for n, folder := range folders {
		group.Go(func() error {
			files, err := kept.place(folder).Files(ctx)
			found[n] = convert(files, func(file store.File) keptFile {
				return keptFile{Output{Service: service, Index: folder.Index, Path: file.Name, Size: file.Info.Size, URI: file.Location.String()}, file}
			})
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

// keptOutputs is where an application's outputs are.
type keptOutputs struct {
	dir  appdir.Dir
	root conf.Location
	// services are those that have left any.
	services []string
}

func (a *Application) openOutputs(ctx context.Context) (keptOutputs, error) {
	r, err := a.platform.report(ctx, a.id)
	if err != nil {
		return keptOutputs{}, err
	}
	dir, err := a.platform.dir(r)
	if err != nil {
		return keptOutputs{}, err
	}
	services, err := vfs.Names(ctx, dir.FS, dir.Outputs())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return keptOutputs{}, err
	}
	return keptOutputs{dir: dir, root: a.outputsRoot(r), services: services}, nil
}

func (k keptOutputs) place(folder appdir.OutputFolder) store.Place {
	place := store.Place{Location: k.root, FS: k.dir.FS}
	place.Path = folder.Path
	return place
}

// outputsRoot names the file system of the application's folders, which must have been opened.
func (a *Application) outputsRoot(r *report) conf.Location {
	y, isYARN := a.platform.(*onYARN)
	if !isYARN {
		return conf.Location{Scheme: "file"}
	}
	opened, _ := staging.Open(y.cluster, r.root, r.User) // it has worked before
	return opened.Location
}
