package appdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
)

// The outputs that yarnctl keeps can be read without the history, which they outlive:
//
//	outputs/ID/SERVICE/N.TRY/         what rank N left in that instance, or what task N left in the try that succeeded
//	outputs/ID/SERVICE/N.TRY.failed/  what a task is uploading, or left in a try that failed
//	outputs/ID/SERVICE/from.ID/       empty; the tasks that are missing here are in that earlier run's outputs

const (
	// FailedSuffix ends the name of a task's folder until the task has succeeded and the folder is whole.
	FailedSuffix  = ".failed"
	earlierPrefix = "from."
)

// Outputs is the folder of the application's kept outputs.
func (d Dir) Outputs() string { return path.Join(d.Root, "outputs", d.ID) }

// OutputsURI is the folder of a service's kept outputs, under a staging root that is given as a URI or a local path.
func OutputsURI(root, id, service string) string {
	if path.IsAbs(root) {
		root = "file://" + root
	}
	return strings.TrimSuffix(root, "/") + "/" + path.Join("outputs", id, service)
}

// OutputName names the folder of one try of a task, or of one instance of a rank.
func OutputName(index int32, try int64) string { return fmt.Sprintf("%d.%d", index, try) }

// InheritOutputs makes a service's outputs of an earlier run count as this one's too, if there are any.
func (d Dir) InheritOutputs(ctx context.Context, earlier, service string) error {
	from := d
	from.ID = earlier
	if _, err := d.FS.Stat(ctx, path.Join(from.Outputs(), service)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return d.FS.MkdirAll(ctx, path.Join(d.Outputs(), service, earlierPrefix+earlier), vfs.Private)
}

// OutputFolder is what a task or a rank left in its last try.
type OutputFolder struct {
	Index  int
	Path   string
	Failed bool
	try    int
}

// OutputFolders lists a service's kept outputs by index, with those of the runs that this one completes.
func (d Dir) OutputFolders(ctx context.Context, service string) ([]OutputFolder, error) {
	found := map[int]OutputFolder{}
	for run, seen := d, map[string]bool{}; run.ID != "" && !seen[run.ID]; {
		seen[run.ID] = true
		folders, earlier, err := run.ownOutputFolders(ctx, service)
		if errors.Is(err, fs.ErrNotExist) && run.ID != d.ID {
			return nil, errkind.Errorf(fs.ErrNotExist, "some outputs of %s were those of %s, which have been removed", d.ID, run.ID)
		} else if err != nil {
			return nil, err
		}
		for index, folder := range folders {
			// A task that failed earlier has been run again since.
			if _, later := found[index]; !later && (run.ID == d.ID || !folder.Failed) {
				found[index] = folder
			}
		}
		run.ID = earlier
	}
	return slices.SortedFunc(maps.Values(found), func(a, b OutputFolder) int { return cmp.Compare(a.Index, b.Index) }), nil
}

func (d Dir) ownOutputFolders(ctx context.Context, service string) (folders map[int]OutputFolder, earlier string, err error) {
	names, err := vfs.Names(ctx, d.FS, path.Join(d.Outputs(), service))
	folders = map[int]OutputFolder{}
	for _, name := range names {
		folder := OutputFolder{Path: path.Join(d.Outputs(), service, name), Failed: strings.HasSuffix(name, FailedSuffix)}
		if id, inherits := strings.CutPrefix(name, earlierPrefix); inherits {
			earlier = id
		} else if _, err := fmt.Sscanf(name, "%d.%d", &folder.Index, &folder.try); err == nil {
			if other, known := folders[folder.Index]; !known || folder.try > other.try || (folder.try == other.try && other.Failed) {
				folders[folder.Index] = folder
			}
		}
	}
	return folders, earlier, err
}

// Heirs returns the later runs whose outputs include this one's.
func (d Dir) Heirs(ctx context.Context) (heirs []string, err error) {
	services, err := vfs.Names(ctx, d.FS, d.Outputs())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	runs, runsErr := vfs.Names(ctx, d.FS, path.Dir(d.Outputs()))
	if err := cmp.Or(err, runsErr); err != nil {
		return nil, err
	}
	for _, run := range runs {
		for _, service := range services {
			if _, err := d.FS.Stat(ctx, path.Join(path.Dir(d.Outputs()), run, service, earlierPrefix+d.ID)); err == nil {
				heirs = append(heirs, run)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return slices.Compact(heirs), nil
}
