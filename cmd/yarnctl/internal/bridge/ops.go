package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
	"github.com/yarnctl/yarnctl/spec"
)

func (c *call) dispatch(ctx context.Context) (any, error) {
	if c.App == "" {
		return c.onCluster(ctx)
	}
	app, err := c.client.Application(ctx, c.App)
	if err != nil {
		return nil, err
	}
	c.app = app
	return c.onApplication(ctx, app)
}

func (c *call) onCluster(ctx context.Context) (any, error) {
	switch c.Op {
	case "list":
		return c.client.List(ctx, c.List)
	case "task_script":
		return c.taskScript()
	}
	s, err := c.loadSpec()
	if err != nil {
		return nil, err
	}
	switch c.Op {
	case "validate":
		return s, nil
	case "submit":
		return nil, c.submit(ctx, s)
	}
	return nil, c.unknownOp()
}

func (c *call) submit(ctx context.Context, s *spec.Spec) (err error) {
	submitted := true
	if c.RunID != nil {
		c.app, submitted, err = c.client.SubmitOnce(ctx, *c.RunID, s)
	} else {
		c.app, err = c.client.Submit(ctx, s)
	}
	if err != nil {
		return err
	}
	_ = c.sendLastItem(c.app.ID()) // if the caller has gone, ctx ends too
	if !submitted {
		return nil // it is another's to stop
	}
	return c.keepAlive(ctx, c.app)
}

func (c *call) taskScript() (script string, err error) {
	var columns []string
	if c.Path != "" {
		columns, err = client.TaskColumns(c.Path)
	}
	return spec.ForTasks(spec.Tasks{}, columns, c.Words...).Services[spec.CommandService].Script, err
}

func (c *call) loadSpec() (*spec.Spec, error) {
	if c.Path != "" {
		return frontend.LoadSpec(c.Path, c.Set)
	}
	return frontend.ParseGenerated(c.Spec, c.Set)
}

func (c *call) onApplication(ctx context.Context, app *client.Application) (any, error) {
	switch c.Op {
	case "find":
		found := map[string]string{"id": app.ID()}
		if err := app.Ambiguity(); err != nil {
			found["ambiguity"] = err.Error()
		}
		return found, nil
	case "status":
		return app.Status(ctx)
	case "instances":
		return app.Instances(ctx)
	case "wait":
		return app.Wait(ctx, client.WaitOptions{ForRunning: c.ForRunning})
	case "logs":
		return nil, sendEach(c, app.Logs(ctx, c.Logs))
	case "transitions":
		return nil, sendEach(c, app.Transitions(ctx))
	case "events":
		return asArrow(app.Events(ctx))
	case "usage":
		return asArrow(app.Usage(ctx))
	case "tasks":
		return app.Tasks(ctx, c.Tasks)
	case "task_table":
		return asArrow(app.Tasks(ctx, c.Tasks))
	case "outputs":
		return app.Outputs(ctx, c.Outputs)
	case "get_outputs":
		return app.GetOutputs(ctx, c.Folder, c.Outputs)
	case "submitted":
		return app.Submitted(ctx)
	case "rerun":
		again, err := app.Rerun(ctx, c.Rerun)
		if err != nil {
			return nil, err
		}
		return again.ID(), nil
	case "update":
		s, err := c.loadSpec()
		if err != nil {
			return nil, err
		}
		return app.Update(ctx, s, c.Update)
	case "restart":
		return nil, app.Restart(ctx, c.Target, c.Update)
	case "set_link":
		return nil, app.SetLink(ctx, c.Name, c.URL)
	case "remove_link":
		return nil, app.RemoveLink(ctx, c.Name)
	case "endpoint":
		return app.Endpoint(ctx)
	case "scale":
		return app.Scale(ctx, c.Target, c.Count, c.Victims...)
	case "add":
		return app.AddInstance(ctx, c.Target, c.Env)
	case "progress":
		return nil, app.SetProgress(ctx, c.Progress)
	case "move":
		return nil, app.Move(ctx, c.Queue)
	case "stop":
		return nil, app.Stop(ctx, c.Status, c.Message)
	case "kill":
		return nil, app.Kill(ctx)
	case "kill_instance":
		return nil, app.KillInstance(ctx, c.Target)
	case "forward":
		listener, err := frontend.Listen(ctx, app, c.Target, c.Port, c.LocalPort)
		if err != nil {
			return nil, err
		}
		_ = c.sendLastItem(listener.Addr().String()) // if the caller has gone, ctx ends too
		return nil, app.ForwardNamed(ctx, listener, c.Target, c.Port, client.ForwardOptions{Shared: c.Shared})
	}
	return nil, c.unknownOp()
}

func (c *call) unknownOp() error {
	return fmt.Errorf("there is no call %q; the package and the binary are from different releases", c.Op)
}

// asArrow returns a table as an Arrow file, which JSON carries in base64.
func asArrow(table interface{ WriteArrow(io.Writer) error }, err error) ([]byte, error) {
	var file bytes.Buffer
	if err == nil {
		err = table.WriteArrow(&file)
	}
	return file.Bytes(), err
}

// sendEach sends the items of a sequence. A gap in a log becomes a note.
func sendEach[T any](c *call, items iter.Seq2[T, error]) error {
	for item, err := range items {
		if _, missing := errors.AsType[*client.MissingLogError](err); missing {
			c.note(err.Error())
			continue
		}
		if err == nil {
			err = c.send("item", item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
