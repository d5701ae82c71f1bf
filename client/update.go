package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// DefaultSettle is long enough to catch a program that dies of its first requests, and short enough to wait for.
const DefaultSettle = 10 * time.Second

// UpdateOptions adjusts [Application.Update] and [Application.Restart].
type UpdateOptions struct {
	// Parallel is how many instances are replaced at a time. The default is 1.
	Parallel int
	// Settle is how long each new instance must have been ready before the next goes. The default is 10 s.
	Settle *time.Duration
	// Only names the services to add, change or remove. The others stay as they are, whatever has become of their files.
	Only []string
	// DryRun only finds what differs.
	DryRun bool
	// OnChanges is told what differs, before anything happens. It may be nil.
	OnChanges func([]SpecChange) `json:"-"`
}

// SpecChange is one difference that an update makes to a service.
type SpecChange struct {
	Service string `json:"service"`
	// Field is a path within the service, such as resources.memory. It is empty if the service is added or removed.
	Field string `json:"field"`
	// Detail is "added", "removed", "changed", or both values. It never has that of a script or a variable.
	Detail string `json:"detail"`
}

// RolledBackError means that an update or a restart has failed. The application runs on as it did before.
type RolledBackError struct {
	Verdict Verdict
	text    string
}

func (e *RolledBackError) Error() string { return e.text }

// preparedUpdate has been through every check.
type preparedUpdate struct {
	manifest *pb.Manifest
	send     func(ctx context.Context, id string) error
	close    func()
}

// Update changes a running application to a spec, replacing instances a few at a time, and returns what differed once that
// has ended. What cannot change is refused with a [*RefusedError]. If a new instance fails, all is put back and the error is a
// [*RolledBackError]. If ctx ends first, the update goes on.
func (a *Application) Update(ctx context.Context, s *spec.Spec, options UpdateOptions) ([]SpecChange, error) {
	changes, err := a.update(ctx, s, options)
	return changes, publicError(err)
}

func (a *Application) update(ctx context.Context, s *spec.Spec, options UpdateOptions) ([]SpecChange, error) {
	s, err := s.Resolve(".")
	if err != nil {
		return nil, err
	}
	dir, from, tables, err := a.updatable(ctx)
	if err != nil {
		return nil, err
	}
	next, err := nextSubmission(from, tables, s, options.Only)
	if err != nil {
		return nil, err
	}
	prepared, err := a.platform.prepareUpdate(ctx, dir, next)
	if err != nil {
		return nil, err
	}
	defer prepared.close()
	to, err := revision.Of("", prepared.manifest)
	if err != nil {
		return nil, err
	}
	if problems := revision.Refusals(from, to); len(problems) > 0 {
		return nil, &RefusedError{Problems: problems}
	}
	changes := convert(revision.Diff(from, to), func(c revision.Change) SpecChange { return SpecChange(c) })
	if options.OnChanges != nil {
		options.OnChanges(changes)
	}
	if options.DryRun || len(changes) == 0 {
		return changes, nil
	}
	request := options.request()
	request.Base = from.Update
	if err := prepared.send(ctx, request.GetId()); err != nil {
		return changes, err
	}
	err = a.rollOut(ctx, request)
	if errors.Is(err, ErrInvalid) {
		_ = dir.RemoveUpdate(ctx, request.GetId()) // it goes with the application at the latest
	}
	return changes, err
}

// updatable waits for a master, and returns the revision in force with its secrets.
func (a *Application) updatable(ctx context.Context) (dir appdir.Dir, from *revision.Revision, tables map[string]*pb.Table, err error) {
	if err := a.Ambiguity(); err != nil {
		return dir, nil, nil, err
	}
	if _, err := a.Endpoint(ctx); err != nil {
		return dir, nil, nil, err
	}
	o, err := a.observe(ctx)
	if err != nil {
		return dir, nil, nil, err
	}
	if appstate.UpdateUnderWay(o.state.GetApplication()) != nil {
		return dir, nil, nil, errkind.Errorf(ErrInvalid, "another update is under way; try again when yarnctl status shows that it has ended")
	}
	from, tables, err = a.inForce(ctx, o)
	if err != nil {
		return dir, nil, nil, err
	}
	dir, err = a.platform.dir(o.report)
	if err == nil {
		from.Manifest, err = dir.ReadUpdate(ctx, from.Update)
	}
	return dir, from, tables, err
}

// nextSubmission keeps what an update does not touch: the master's files, the tasks, and the services outside only.
func nextSubmission(from *revision.Revision, tables map[string]*pb.Table, s *spec.Spec, only []string) (submission, error) {
	inputs := submit.Inputs{
		Reused: map[string]*pb.Files{spec.MasterService: filesOf(from, spec.MasterService)}, Commits: from.Manifest.GetCommits(),
		Params: tables, Known: from.Manifest.GetSecrets(), Secrets: map[string]string{}, Earlier: from.Manifest.GetEarlier(),
	}
	if usual := capacity.MasterFor(0); s.Master.Resources.Memory == usual { // it may have been enlarged
		s.Master.Resources.Memory = from.Spec.Master.Resources.Memory
	}
	if len(only) == 0 {
		return submission{spec: s, inputs: inputs}, nil
	}
	wanted := appstate.Services(s)
	mixed := *from.Spec
	mixed.Services = maps.Clone(from.Spec.Services)
	for name := range mixed.Services {
		if !slices.Contains(only, name) {
			inputs.Reused[name] = filesOf(from, name)
			maps.Copy(inputs.Secrets, from.Secrets(name))
		}
	}
	for _, name := range only {
		_, was := from.Spec.Services[name]
		if _, is := s.Services[name]; is {
			service := wanted[name]
			service.Secrets = append([]string{}, service.Secrets...)
			mixed.Services[name] = service
		} else if was {
			delete(mixed.Services, name)
		} else {
			return submission{}, errkind.Errorf(ErrNotFound, "neither the application nor the spec has a service %q", name)
		}
	}
	resolved, err := mixed.Resolve(".")
	return submission{spec: resolved, inputs: inputs}, err
}

func (y *onYARN) prepareUpdate(ctx context.Context, dir appdir.Dir, s submission) (*preparedUpdate, error) {
	_, checked, err := y.check(ctx, s, false)
	if err != nil {
		return nil, err
	}
	checked.Plan.Spec.Master = s.spec.Master // a master cannot grow
	manifest, err := checked.Preview()
	if err := cmp.Or(checked.Findings.Err(), err); err != nil {
		checked.Close()
		return nil, err
	}
	y.client.warn(s.spec.Warnings())
	send := func(ctx context.Context, id string) error { return checked.SendUpdate(ctx, dir, id) }
	return &preparedUpdate{manifest: manifest, send: send, close: checked.Close}, nil
}

func (m *onMachine) prepareUpdate(ctx context.Context, dir appdir.Dir, s submission) (*preparedUpdate, error) {
	run, err := submit.CheckLocal(ctx, s.spec, s.inputs, dir, m.client.options.Runtimes, m.client.reporter())
	if err := cmp.Or(err, run.Findings.Err()); err != nil {
		return nil, err
	}
	m.client.warn(run.Findings.Warnings)
	send := func(ctx context.Context, id string) error { return dir.WriteUpdate(ctx, id, run.Manifest) }
	return &preparedUpdate{manifest: run.Manifest, send: send, close: func() {}}, nil
}
