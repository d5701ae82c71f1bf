package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) notebookCommand() *cobra.Command {
	var source specSource
	var port uint16
	idle := durationFlag{spec.Duration(2 * time.Hour)}
	command := &cobra.Command{
		Use:   "notebook [APP]",
		Short: "Start JupyterLab in a new container, with the project and its Python",
		Long: `Start JupyterLab in a container with a copy of this folder and the active Python environment, and print
the address that opens it on this machine. Files that change there are saved every minute and come
back to this folder. One that you have edited here too stays, and the notebook's lands beside it.

Ctrl-C ends it. A lost connection does not: give its APP to attach again, or to fetch its last changes.`,
		Example: `  yarnctl notebook --memory 16GiB --gpus 1
  yarnctl notebook --port 8888    # and on your laptop: ssh -L 8888:localhost:8888 this-machine
  yarnctl notebook myproject-notebook`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && (source.command.given() != "" || len(source.sets) > 0 || command.Flags().Changed("idle")) {
				return errors.New("a notebook that has started keeps its settings; with APP, give only --port")
			}
			return exactly("[APP]")(command, args)
		},
		ValidArgsFunction: p.completeApplication,
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			listener, err := frontend.ListenOnLoopback(ctx, int(port))
			if err != nil {
				return err
			}
			defer listener.Close()
			var notebook *client.Notebook
			if len(args) > 0 {
				notebook, err = p.findNotebook(ctx, args[0])
			} else {
				notebook, err = p.submitNotebook(ctx, &source, time.Duration(idle.Duration))
			}
			if err != nil {
				return err
			}
			return p.attachNotebook(ctx, notebook, listener)
		},
	}
	source.addFlags(command)
	source.command.addTo(command, "instances", "tasks", "retries", "framework", "output")
	command.Flags().Var(&idle, "idle", "end it after this long without use; 0 never does")
	command.Flags().Uint16VarP(&port, "port", "p", 0, "the `port` to listen on (default: any free one)")
	return command
}

func (p *program) findNotebook(ctx context.Context, ref string) (*client.Notebook, error) {
	app, err := p.client().Application(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := app.Ambiguity(); err != nil {
		return nil, err
	}
	return app.Notebook(ctx)
}

func (p *program) submitNotebook(ctx context.Context, source *specSource, idle time.Duration) (*client.Notebook, error) {
	source.command.name = cmp.Or(source.command.name, spec.ForCommand().Name+"-notebook")
	s, _, err := source.command.parse([]string{"jupyter", "lab"}, source.sets)
	if err != nil {
		return nil, err
	}
	endTransfers := p.beginTransfers()
	notebook, err := p.client().SubmitNotebook(ctx, s, idle)
	endTransfers()
	if err != nil {
		return nil, err
	}
	ends := "until you end it"
	if idle > 0 {
		ends = "until it has not been used for " + words.Span(idle)
	}
	p.note("submitted %s, which runs %s; if this connection is lost, attach again with: yarnctl notebook %[1]s", notebook.ID(), ends)
	return notebook, nil
}

// attachNotebook serves a notebook until it ends or is interrupted, and then fetches its last changes.
func (p *program) attachNotebook(ctx context.Context, notebook *client.Notebook, listener net.Listener) error {
	err := p.serveNotebook(ctx, notebook, listener)
	ending, stop := interruptible(context.WithoutCancel(ctx))
	defer stop()
	if ctx.Err() != nil {
		p.note("saving and stopping %s; press Ctrl-C to kill it at once", notebook.ID())
		p.stopOrKill(ending, notebook.Application, client.Succeeded, "The notebook was closed.")
		err = nil
	} else if err == nil || errors.Is(err, client.ErrEnded) {
		var status *client.Status
		status, err = notebook.Wait(ending, client.WaitOptions{})
		if err == nil {
			p.note("%s has ended, after %s", status.ID, elapsed(status.StartedAt, status.EndedAt))
		}
	}
	fetchErr := notebook.FetchChanges(ending)
	if errors.Is(fetchErr, client.ErrNotFound) {
		p.note("%v", fetchErr)
		return err
	}
	return errors.Join(err, fetchErr)
}

func (p *program) serveNotebook(ctx context.Context, notebook *client.Notebook, listener net.Listener) error {
	status, err := notebook.Wait(ctx, client.WaitOptions{ForRunning: true})
	if err != nil || status.State.Ended() {
		return err
	}
	url := fmt.Sprintf("http://%s/lab?token=%s", listener.Addr(), notebook.Token)
	if err := p.result(map[string]string{"id": notebook.ID(), "url": url}, func() { fmt.Fprintln(&p.text, url) }); err != nil {
		return err
	}
	p.note("open that address; press Ctrl-C to end the notebook")
	var fetching sync.WaitGroup
	defer fetching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fetching.Go(func() { p.fetchRegularly(ctx, notebook) })
	return notebook.Serve(ctx, listener)
}

func (p *program) fetchRegularly(ctx context.Context, notebook *client.Notebook) {
	for {
		err := notebook.FetchChanges(ctx)
		if err != nil && ctx.Err() == nil {
			p.note("%v", err)
		}
		if errors.Is(err, client.ErrNotFound) || pause.Sleep(ctx, notebook.SaveEvery) != nil {
			return
		}
	}
}
