package client

import (
	"context"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/files/store"
)

func (u *ui) tasks(ctx context.Context) ([]tasks.Task, error) {
	found, err := u.app.Tasks(ctx, TaskOptions{})
	return convert(found, func(task Task) tasks.Task { return tasks.Task(task) }), forPage(err)
}

func (u *ui) outputs(ctx context.Context, service string) ([]page.OutputFolder, error) {
	kept, err := u.app.openOutputs(ctx)
	if err != nil || !slices.Contains(kept.services, service) {
		return nil, fileError(err)
	}
	folders, err := kept.dir.OutputFolders(ctx, service)
	return convert(folders, func(folder appdir.OutputFolder) page.OutputFolder {
		return page.OutputFolder{Index: folder.Index, Failed: folder.Failed, Files: func(ctx context.Context) ([]page.OutputFile, error) {
			files, err := kept.place(folder).Files(ctx)
			return convert(files, func(file store.File) page.OutputFile {
				return page.OutputFile{Path: file.Name, Size: file.Info.Size, ModTime: file.Info.Modified, Open: file.Open}
			}), err
		}}
	}), fileError(err)
}
