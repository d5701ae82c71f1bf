package client

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/params"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Task is one of a service's tasks. All but the first four fields are of its last try.
type Task struct {
	Service string            `json:"service"`
	Index   int               `json:"index"`
	Params  map[string]string `json:"params"`
	// State is WAITING, RUNNING, SUCCEEDED, FAILED once it has no retries left, or SKIPPED if it will not be tried again.
	State string `json:"state"`
	// Tries counts those that were cut short too. It is 0 for a task that succeeded in the run that this one completes.
	Tries     int       `json:"tries"`
	ExitCode  *int      `json:"exit_code"`
	Instance  string    `json:"instance"`
	Node      string    `json:"node"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Message says why it did not succeed. It is kept for an application's first 10,000 such tries.
	Message string `json:"message"`
}

// Tasks is an application's tasks, by service and index.
type Tasks []Task

// TaskOptions narrows a list of tasks.
type TaskOptions struct {
	Service string
	// Failed selects those that have failed for good.
	Failed bool
}

// Tasks returns the tasks as they stand. It needs no master.
func (a *Application) Tasks(ctx context.Context, options TaskOptions) (Tasks, error) {
	found, err := a.tasks(ctx, options)
	return found, kinds.Classify(err)
}

func (a *Application) tasks(ctx context.Context, options TaskOptions) (Tasks, error) {
	o, err := a.observeTries(ctx, 0)
	if err != nil {
		return nil, err
	}
	if _, err := o.taskServices(options.Service); err != nil {
		return nil, err
	}
	manifest, stored := &pb.Manifest{}, &pb.Parameters{}
	err = a.withDir(ctx, o.report, func(dir appdir.Dir) (err error) {
		manifest, stored, err = readKept(ctx, dir, "")
		return err
	})
	if hdfs.IsOutage(err) {
		a.client.notify("warning: the tasks' parameters cannot be read: %v", err)
	} else if err != nil {
		return nil, err
	}
	all, err := tasks.List(o.state, manifest.GetEarlier())
	tables := tasks.Tables(stored)
	found := Tasks{}
	for _, task := range all {
		if (options.Service == "" || task.Service == options.Service) && (!options.Failed || task.State == tasks.StateFailed) {
			task.Params = tables[task.Service].Row(task.Index)
			found = append(found, Task(task))
		}
	}
	return found, err
}

// TaskColumns reads a file of tasks as a submission would, and returns the names of its columns. Its errors are [ErrInvalid].
func TaskColumns(file string) ([]string, error) {
	table, err := params.Read(file)
	if err != nil {
		return nil, errkind.Mark(ErrInvalid, err)
	}
	return table.GetColumns(), nil
}

// readKept reads the history's manifest for an update, and the parameters if there are any.
func readKept(ctx context.Context, dir appdir.Dir, update string) (*pb.Manifest, *pb.Parameters, error) {
	manifest, err := dir.ReadKeptManifest(ctx, update)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errkind.Errorf(ErrNotFound, "%s kept no spec: it was submitted by an earlier release, or its history has been pruned", dir.ID)
	}
	if err != nil || len(manifest.GetTaskCounts()) == 0 {
		return manifest, nil, err
	}
	stored, err := dir.ReadParams(ctx)
	return manifest, stored, err
}

// observeTries is observe with a state, which has the log of tries from an offset on, or from before it.
func (a *Application) observeTries(ctx context.Context, offset int64) (*observation, error) {
	o, err := a.observe(ctx)
	if err != nil {
		return nil, err
	}
	if o.api != nil && hasTasks(o.state) && a.askForTries(ctx, o, offset) != nil {
		o.api = nil
		err = a.readStored(ctx, o) // the master has gone since
	}
	if err == nil {
		o.state, err = o.knownState()
	}
	if err != nil || o.api != nil || len(o.state.GetTries()) > 0 || !hasTasks(o.state) {
		return o, err
	}
	err = a.withDir(ctx, o.report, func(dir appdir.Dir) (err error) {
		o.state.Tries, err = dir.ReadTries(ctx)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return o, err
}

func hasTasks(state *pb.State) bool {
	return slices.ContainsFunc(state.GetServices(), func(service *pb.Service) bool { return service.GetTasks() != nil })
}

func (a *Application) askForTries(ctx context.Context, o *observation, offset int64) error {
	var log []*pb.Chunk
	for {
		bounded, cancel := context.WithTimeout(ctx, answerTimeout)
		response, err := o.api.GetTries(bounded, &pb.GetTriesRequest{Offset: offset})
		cancel()
		if err != nil {
			return err
		}
		for _, chunk := range response.GetLog() {
			log = append(log, chunk)
			offset = chunk.GetOffset() + int64(len(chunk.GetData()))
		}
		if !response.GetMore() {
			o.state = response.GetState()
			o.state.Tries = log
			return nil
		}
	}
}

// taskServices returns the services with tasks: all, or the one named. Before the first master there are none.
func (o *observation) taskServices(name string) ([]*pb.Service, error) {
	all := o.state.GetServices()
	found := slices.DeleteFunc(slices.Clone(all), func(s *pb.Service) bool { return s.GetTasks() == nil || (name != "" && s.GetName() != name) })
	switch {
	case len(found) > 0 || len(all) == 0:
		return found, nil
	case name != "":
		return nil, errkind.Errorf(ErrNotFound, "%s has no service %q with tasks; yarnctl status lists its services", o.ID, name)
	}
	return nil, errkind.Errorf(ErrNotFound, "%s has no tasks; yarnctl ps lists its instances", o.ID)
}

func (t Tasks) table() (history.Table[tasks.Task], []tasks.Task) {
	columns := map[string]bool{}
	for _, task := range t {
		for column := range task.Params {
			columns[column] = true
		}
	}
	return history.Tasks(slices.Sorted(maps.Keys(columns))), convert(t, func(task Task) tasks.Task { return tasks.Task(task) })
}

// WriteArrow is as for [Events]. Each parameter has a column of text, named param_ and its own name.
func (t Tasks) WriteArrow(w io.Writer) error {
	table, rows := t.table()
	return table.WriteArrow(w, rows)
}

// WriteCSV is as for [Events], with the columns of [Tasks.WriteArrow].
func (t Tasks) WriteCSV(w io.Writer) error {
	table, rows := t.table()
	return table.WriteCSV(w, rows)
}
