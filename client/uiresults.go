package client

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/files/store"
)

func (u *ui) tasks(ctx context.Context) ([]tasks.Task, error) {
	found, err := u.app.Tasks(ctx, TaskOptions{})
	return convert(found, func(task Task) tasks.Task { return tasks.Task(task) }), forPage(err)
}

func (u *ui) outputs(ctx context.Context, service string) ([]page.OutputFolder, error) {
	r, err := u.app.platform.report(ctx, u.app.id)
	if err != nil {
		return nil, fileError(err)
	}
	dir, err := u.app.platform.dir(r)
	if err != nil {
		return nil, fileError(err)
	}
	services, err := vfs.Names(ctx, dir.FS, dir.Outputs())
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !slices.Contains(services, service)) {
		return nil, nil
	}
	folders, err := dir.OutputFolders(ctx, service)
	root := u.app.outputsRoot(r)
	return convert(folders, func(folder appdir.OutputFolder) page.OutputFolder {
		place := store.Place{Location: root, FS: dir.FS}
		place.Path = folder.Path
		return page.OutputFolder{Index: folder.Index, Failed: folder.Failed, Files: func(ctx context.Context) ([]page.OutputFile, error) {
			files, err := place.Files(ctx)
			return convert(files, func(file store.File) page.OutputFile {
				return page.OutputFile{Path: file.Name, Size: file.Info.Size, ModTime: file.Info.Modified, Open: file.Open}
			}), err
		}}
	}), fileError(err)
}
