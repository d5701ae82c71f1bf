package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/yarnctl/yarnctl/client/internal/params"
	"github.com/yarnctl/yarnctl/client/internal/rerun"
	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// RerunOptions adjusts [Application.Rerun].
type RerunOptions struct {
	// Failed runs only the tasks and services that did not succeed, and then the stages after them.
	Failed bool
	// Fresh sends the files, the workdir, the Python environment and the tasks' parameters as they are on this machine now.
	Fresh bool
	// Set changes the spec, as [spec.ParseOptions.Set] does.
	Set []string
}

// Rerun submits an application again, with the very same spec and files. Secrets are read anew. If a file is gone, it
// fails with a [*RefusedError] that names it.
func (a *Application) Rerun(ctx context.Context, options RerunOptions) (*Application, error) {
	again, err := a.planRerun(ctx, options)
	if err != nil {
		return nil, publicError(err)
	}
	p := a.platform
	if _, isYARN := p.(*onYARN); isYARN && again.spec.User != "" { // the submission impersonates by itself
		p, err = a.client.yarn()
	}
	if err != nil {
		return nil, publicError(err)
	}
	app, err := p.submit(ctx, again)
	return app, publicError(err)
}

func (a *Application) planRerun(ctx context.Context, options RerunOptions) (submission, error) {
	o, err := a.observe(ctx)
	if err != nil {
		return submission{}, err
	}
	ran, tables, err := a.inForce(ctx, o)
	if err != nil {
		return submission{}, err
	}
	s, err := spec.Parse(ran.Manifest.GetSpecJson(), spec.ParseOptions{Dir: ".", Set: options.Set})
	if err != nil {
		return submission{}, spec.WithoutLines(err)
	}
	again := submission{spec: s}
	if !options.Fresh {
		again.inputs, err = sameInputs(ran, tables, s)
	}
	if err == nil && options.Failed {
		again.inputs.Earlier, err = a.findEarlierResults(ctx, ran, tables, again)
	}
	return again, err
}

// sameInputs refuses a change to what a service is shipped, since part of it would then be as it is now.
func sameInputs(ran *revision.Revision, tables map[string]*pb.Table, s *spec.Spec) (submit.Inputs, error) {
	inputs := submit.Inputs{Reused: map[string]*pb.Files{}, Commits: ran.Manifest.GetCommits(), Params: map[string]*pb.Table{}}
	if maps.Equal(s.Master.Files, ran.Spec.Master.Files) {
		inputs.Reused[spec.MasterService] = filesOf(ran, spec.MasterService)
	}
	for name, is := range appstate.Services(s) {
		was, known := ran.Services[name]
		if !known || !maps.Equal(is.Files, was.Files) || is.Workdir != was.Workdir || is.Python != was.Python {
			return inputs, errkind.Errorf(ErrInvalid, "that changes what %s is shipped, so it needs --fresh, which sends all files as they are now", name)
		}
		inputs.Reused[name] = filesOf(ran, name)
		if is.Tasks != nil && was.Tasks != nil && is.Tasks.From == was.Tasks.From {
			inputs.Params[name] = tables[name]
		}
	}
	return inputs, nil
}

// findEarlierResults works out what a rerun may leave out.
func (a *Application) findEarlierResults(ctx context.Context, ran *revision.Revision, tables map[string]*pb.Table, again submission) (*pb.Earlier, error) {
	o, err := a.observeTries(ctx, 0)
	if err != nil {
		return nil, err
	}
	if !o.State.Ended() {
		return nil, errkind.Errorf(ErrInvalid, "%s has not ended, so it is not known yet what will fail; wait for it, or stop it", a.id)
	}
	if again.spec.StagingDir != ran.Spec.StagingDir || again.spec.User != ran.Spec.User {
		return nil, errkind.Errorf(ErrInvalid, "a run that completes another needs the same user and staging_dir, since it shares its outputs")
	}
	listed, err := tasks.List(o.state, ran.Manifest.GetEarlier())
	if err != nil {
		return nil, err
	}
	earlier, unfinished := rerun.Plan(a.id, appstate.Services(again.spec), o.state, listed)
	if !unfinished {
		return nil, errkind.Errorf(ErrInvalid, "nothing in %s failed or was left undone; without --failed, all of it runs again", a.id)
	}
	if with := again.spec.SucceedWith; slices.Contains(earlier.GetServices(), with) {
		return nil, errkind.Errorf(ErrInvalid, "%s, which succeed_with names, has succeeded, so the rerun would end at once; add --set succeed_with=", with)
	}
	if err := a.checkOutputsRemain(ctx, o, ran, earlier); err != nil {
		return nil, fileError(err)
	}
	for name, done := range earlier.GetTasks() {
		if err := checkSameTasks(name, ran, tables[name], again, done); err != nil {
			return nil, err
		}
	}
	return earlier, nil
}

// carriedOver lists the services of which a rerun keeps some results.
func carriedOver(earlier *pb.Earlier) []string {
	return slices.Concat(earlier.GetServices(), slices.Collect(maps.Keys(earlier.GetTasks())))
}

// checkOutputsRemain refuses to leave out work whose results have been removed.
func (a *Application) checkOutputsRemain(ctx context.Context, o *observation, ran *revision.Revision, earlier *pb.Earlier) error {
	dir, err := a.platform.dir(o.report)
	if err != nil {
		return err
	}
	for _, service := range o.state.GetServices() {
		name := service.GetName()
		hadSome := len(service.GetOutputsLeft()) > 0 || slices.Contains(carriedOver(ran.Manifest.GetEarlier()), name)
		if !hadSome || !ran.Services[name].KeepsOutputs() || !slices.Contains(carriedOver(earlier), name) {
			continue
		}
		if _, err := dir.OutputFolders(ctx, name); errors.Is(err, fs.ErrNotExist) {
			return errkind.Errorf(ErrInvalid, "the outputs of %s in %s are gone, so the set would not be whole; run it without --failed", name, a.id)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkSameTasks makes sure that each index still means the same task. Only the rows that did not succeed may be mended.
func checkSameTasks(name string, ran *revision.Revision, stored *pb.Table, again submission, done []byte) (err error) {
	is := again.spec.Services[name].Tasks
	table := again.inputs.Params[name]
	if path, fromFile := (spec.File{Source: is.From}).LocalPath(); fromFile && table == nil {
		table, err = params.Read(path)
	}
	if err != nil {
		return errkind.Mark(ErrInvalid, err)
	}
	before, after := tasks.NewTable(stored), tasks.NewTable(table)
	if count := cmp.Or(is.Count, after.Len()); count != ran.TaskCount(name) {
		return errkind.Errorf(ErrInvalid, "%s has %d tasks now and had %d, so their indexes no longer match; run it without --failed", name, count, ran.TaskCount(name))
	}
	for index := range max(before.Len(), after.Len()) {
		if tasks.IsSet(done, index) && !maps.Equal(before.Row(index), after.Row(index)) {
			return errkind.Errorf(ErrInvalid, "task %d of %s succeeded with other parameters than it has now; run it without --failed", index, name)
		}
	}
	return nil
}
