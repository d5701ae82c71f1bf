package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/notebook"
	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/spec"
)

// Notebook is an application that runs JupyterLab.
type Notebook struct {
	*Application
	// Token lets its bearer in. It is empty once the application has ended.
	Token string
	// SaveEvery is how often the files that have changed are saved.
	SaveEvery time.Duration
}

// SubmitNotebook submits a spec of one service, with JupyterLab in place of its script. The application ends once it has
// not been used for idle, unless that is 0. An environment that lacks JupyterLab is refused with a [*RefusedError].
func (c *Client) SubmitNotebook(ctx context.Context, s *spec.Spec, idle time.Duration) (*Notebook, error) {
	n, err := c.submitNotebook(ctx, s, idle)
	return n, publicError(err)
}

func (c *Client) submitNotebook(ctx context.Context, s *spec.Spec, idle time.Duration) (*Notebook, error) {
	s, err := s.Resolve(".")
	if err != nil {
		return nil, err
	}
	if len(s.Services) != 1 {
		return nil, errkind.Errorf(ErrInvalid, "a notebook's spec has one service, not %d", len(s.Services))
	}
	var service spec.Service
	for name := range s.Services {
		service = notebook.Adapt(appstate.Services(s)[name], idle)
	}
	s.Services = map[string]spec.Service{notebook.Service: service}
	dir, hasWorkdir := spec.File{Source: service.Workdir}.LocalPath()
	if err := notebook.Check(dir, service.Python); err != nil {
		return nil, err
	}
	var home *notebook.Home
	if hasWorkdir {
		home, _ = notebook.NewHome(ctx, dir) // the submission refuses what cannot be listed, and says why
	}
	s, err = s.Resolve(".")
	if err != nil {
		return nil, err
	}
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, err
	}
	n := &Notebook{Token: rand.Text(), SaveEvery: time.Duration(service.OutputsEvery)}
	n.Application, err = p.submit(ctx, submission{spec: s, inputs: submit.Inputs{Secrets: map[string]string{notebook.TokenVariable: n.Token}}})
	if err != nil {
		return nil, err
	}
	if home != nil {
		if err := home.Save(ctx, n.id); err != nil {
			c.notify("warning: its files will not come back by themselves: %v", err)
		}
	}
	return n, nil
}

// Notebook attaches to an application from [Client.SubmitNotebook], also after its end.
func (a *Application) Notebook(ctx context.Context) (*Notebook, error) {
	o, err := a.observe(ctx)
	if err != nil {
		return nil, publicError(err)
	}
	ran, _, err := a.inForce(ctx, o)
	if err != nil {
		return nil, publicError(err)
	}
	service, isNotebook := ran.Services[notebook.Service]
	if !isNotebook || !service.KeepsOutputs() {
		return nil, errkind.Errorf(ErrInvalid, "%s is no notebook; start one with: yarnctl notebook", a.id)
	}
	n := &Notebook{Application: a, SaveEvery: cmp.Or(time.Duration(service.OutputsEvery), notebook.SaveEvery)}
	if o.State.Ended() {
		return n, nil
	}
	manifest, err := a.manifest(ctx, o.report)
	n.Token = manifest.GetSecrets()[notebook.TokenVariable]
	return n, publicError(err)
}

// Serve forwards the listener to JupyterLab, as by [Application.Forward].
func (n *Notebook) Serve(ctx context.Context, listener net.Listener) error {
	return n.ForwardNamed(ctx, listener, notebook.Service, notebook.Port, ForwardOptions{})
}

// FetchChanges brings the files that it has saved back to the folder that it was started from, and tells [Options.Notify].
// A file that was edited there meanwhile stays, and the notebook's lands beside it as NAME.notebook-1.EXT. On another
// machine, or without a workdir, it fails with [ErrNotFound].
func (n *Notebook) FetchChanges(ctx context.Context) error {
	home, err := notebook.LoadHome(n.id)
	if errors.Is(err, fs.ErrNotExist) {
		return errkind.Errorf(ErrNotFound, "%s was not started from a folder of this machine; fetch its files with: yarnctl outputs %[1]s -o DIR", n.id)
	} else if err != nil {
		return err
	}
	saved, err := n.keptFiles(ctx, OutputOptions{Service: notebook.Service})
	if err != nil {
		return fileError(err)
	}
	arrivals, err := home.Fetch(ctx, convert(saved, func(f keptFile) store.File { return f.File }))
	for _, arrival := range arrivals {
		if arrival.Path != arrival.Name {
			n.client.notify("%s was changed here too, so the notebook's is beside it as %s", arrival.Name, arrival.Path)
		}
	}
	if len(arrivals) > 0 {
		n.client.notify("brought %s back to %s", words.Count(len(arrivals), "file"), home.Dir)
	}
	return fileError(errors.Join(err, home.Save(context.WithoutCancel(ctx), n.id)))
}
