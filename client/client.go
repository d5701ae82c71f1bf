// Package client submits specs to YARN, and watches and controls the applications that they become.
//
//	c := client.New(client.Options{})
//	defer c.Close()
//	app, err := c.Submit(ctx, s)
//	...
//	_, err = app.Wait(ctx, client.WaitOptions{})
//	if failed, ok := errors.AsType[*client.FailedError](err); ok {
//		fmt.Println(failed.Verdict.Cause, failed.Verdict.Hint)
//	}
//
// It finds the cluster and the user's Kerberos ticket as Hadoop's own commands do. To submit, it also needs
// the yarnctl binary, which it ships to the nodes; see [Options.Runtimes].
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/yarnctl/yarnctl/internal/appdir"
	"github.com/yarnctl/yarnctl/internal/bootstrap"
	"github.com/yarnctl/yarnctl/spec"
)

// Options configures a [Client]. The zero value suits a machine on which the yarn command works.
type Options struct {
	// ConfDir is the folder of Hadoop's site files, in place of HADOOP_CONF_DIR and the usual places.
	ConfDir string
	// Keytab and Principal choose a Kerberos login other than the ticket that kinit left.
	Keytab, Principal string
	// RenewTokens gives the keytab to the masters of submitted applications, so that they can fetch new tokens
	// and run for longer than tokens last, which is usually a week.
	RenewTokens bool
	// Local runs applications as processes on this machine, with no Hadoop.
	Local bool
	// Runtimes are the yarnctl binaries to ship, one for each type of CPU. By default they are looked for in
	// YARNCTL_RUNTIME, then this program itself if it is yarnctl, beside it, and on PATH.
	Runtimes []string
	// Notify is told, in a sentence, of uploads, of warnings, and of what a wait is for. It may be nil, and is
	// never called concurrently.
	Notify func(message string)
	// Progress is told how far each upload or download has come, many times a second. It may be nil, and is
	// never called concurrently.
	Progress func(Transfer)
	// Logger traces logins and calls at debug level, never with a secret. It may be nil.
	Logger *slog.Logger
}

// Client is a user's access to a cluster. It is safe for concurrent use.
type Client struct {
	options Options
	// inside is the container that this process runs in, or nil.
	inside *bootstrap.Container

	notifying sync.Mutex

	mu      sync.Mutex
	cluster *onYARN // opened on first use
	// connected holds the applications that have a connection to close.
	connected map[*Application]bool
}

// platform is where applications run: YARN, or this machine.
type platform interface {
	user(ctx context.Context) (string, error)
	submit(ctx context.Context, s *spec.Spec) (*Application, error)
	report(ctx context.Context, id string) (*report, error)
	list(ctx context.Context, options ListOptions) ([]*report, error)
	// owner returns the platform as the application's owner sees it, if that is allowed, and else itself.
	owner(ctx context.Context, r *report) platform
	dir(r *report) (appdir.Dir, error)
	kill(ctx context.Context, r *report, reason string) error
	logPlatform
}

// New returns a client. It reads nothing and connects to nothing until it is used.
func New(options Options) *Client {
	c := &Client{options: options, connected: map[*Application]bool{}}
	c.inside, _ = bootstrap.Load() // any failure means that there is no current application
	return c
}

// Close ends the client's connections, those of its applications included. The applications keep running.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for app := range c.connected {
		app.disconnect()
	}
	if c.cluster != nil {
		c.cluster.cluster.Close()
	}
}

func (c *Client) track(app *Application, connected bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if connected {
		c.connected[app] = true
	} else {
		delete(c.connected, app)
	}
}

func (c *Client) notify(format string, args ...any) {
	if c.options.Notify != nil {
		c.notifying.Lock()
		defer c.notifying.Unlock()
		c.options.Notify(fmt.Sprintf(format, args...))
	}
}

func (c *Client) platform(local bool) (platform, error) {
	if local {
		return c.local()
	}
	return c.yarn()
}

// Submit checks a spec against the cluster, uploads what it needs, and hands it to YARN. It does not wait for
// the application to start. Relative paths are taken from the working directory.
func (c *Client) Submit(ctx context.Context, s *spec.Spec) (*Application, error) {
	resolved, err := resolve(s)
	if err != nil {
		return nil, err
	}
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, classify(err)
	}
	app, err := p.submit(ctx, resolved)
	return app, classify(err)
}

func resolve(s *spec.Spec) (*spec.Spec, error) { return s.Resolve(".") }

// Current is the name by which a script refers to its own application.
const Current = "current"

// Application finds an application by its id, by the name of one of the user's applications (the newest), or,
// inside one of its containers, as [Current].
func (c *Client) Application(ctx context.Context, ref string) (*Application, error) {
	app, err := c.find(ctx, ref)
	return app, classify(err)
}

func (c *Client) find(ctx context.Context, ref string) (*Application, error) {
	if ref == Current && c.inside != nil {
		ref = c.inside.GetAppId()
	}
	isLocalID := isID(ref, localPrefix)
	isYARNID := isID(ref, yarnPrefix)
	p, err := c.platform(isLocalID || (c.options.Local && !isYARNID))
	if err != nil {
		return nil, err
	}
	var r *report
	if isLocalID || isYARNID {
		r, err = p.report(ctx, ref)
	} else {
		r, err = newestNamed(ctx, p, ref)
	}
	if err != nil {
		return nil, err
	}
	app := c.newApplication(p.owner(ctx, r), r.ID)
	if c.inside != nil && c.inside.GetAppId() == r.ID {
		app.key = c.inside.GetKey()
	}
	return app, nil
}

func isID(ref, prefix string) bool {
	rest, ok := strings.CutPrefix(ref, prefix)
	return ok && strings.Trim(rest, "0123456789") == "_" && rest[0] != '_' && rest[len(rest)-1] != '_'
}

func newestNamed(ctx context.Context, p platform, name string) (*report, error) {
	user, err := p.user(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := listNewestFirst(ctx, p, ListOptions{User: user, Name: name})
	if err != nil {
		return nil, err
	}
	if len(reports) > 0 {
		return reports[0], nil
	}
	if name == Current {
		return nil, mark(ErrNotFound, errors.New(`"current" works only inside one of an application's containers; give its id or name`))
	}
	return nil, mark(ErrNotFound, fmt.Errorf("%s has no application named %q; yarnctl ls lists them", user, name))
}

// ListOptions narrows a list of applications. An empty field lets everything pass.
type ListOptions struct {
	States            []State
	User, Name, Queue string
	// AnyType includes the applications that yarnctl did not submit.
	AnyType bool
}

// List returns the applications that the ResourceManager remembers, newest first.
func (c *Client) List(ctx context.Context, options ListOptions) ([]Report, error) {
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, classify(err)
	}
	found, err := listNewestFirst(ctx, p, options)
	if err != nil {
		return nil, classify(err)
	}
	reports := make([]Report, len(found))
	for i, r := range found {
		reports[i] = r.Report
	}
	return reports, nil
}

func listNewestFirst(ctx context.Context, p platform, o ListOptions) ([]*report, error) {
	reports, err := p.list(ctx, o)
	reports = slices.DeleteFunc(reports, func(r *report) bool {
		return (o.Name != "" && r.Name != o.Name) || (o.User != "" && r.User != o.User) ||
			(o.Queue != "" && !isQueue(r.Queue, o.Queue)) || (len(o.States) > 0 && !slices.Contains(o.States, r.State))
	})
	slices.SortFunc(reports, func(a, b *report) int {
		return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(b.ID, a.ID))
	})
	return reports, err
}

// isQueue reports whether a name means the queue with that path. Hadoop releases differ in which they report.
func isQueue(path, name string) bool {
	return path == name || strings.HasSuffix(path, "."+name) || strings.HasSuffix(name, "."+path)
}
