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
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
)

// Options configures a [Client]. The zero value suits a machine on which the yarn command works.
type Options struct {
	// ConfDir is the folder of Hadoop's site files, in place of HADOOP_CONF_DIR and the usual places.
	ConfDir string
	// Keytab and Principal choose a Kerberos login other than the ticket that kinit left.
	Keytab, Principal string
	// SOCKS is the host:port of a SOCKS 5 proxy, such as ssh -D, for every connection to the cluster. The proxy looks
	// up the hosts' names. It defaults to YARNCTL_SOCKS, and then to hadoop.socks.server; "none" overrides both.
	SOCKS string
	// RenewTokens gives the keytab to the masters of submitted applications, so that they can fetch new tokens
	// and run for longer than tokens last, which is usually a week.
	RenewTokens bool
	// Lease, unless it is 0, ends each submitted application when [Application.RenewLease] has not been called for
	// that long, counted from the start of its master.
	Lease time.Duration
	// StagingDir is where to look for the applications that the ResourceManager has forgotten, if their specs gave one.
	StagingDir string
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

	// notifying keeps calls of Notify and Progress from overlapping.
	notifying sync.Mutex

	mu      sync.Mutex
	cluster *onYARN // opened on first use
	// connected holds the applications that have a connection to close.
	connected map[*Application]bool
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

// track notes whether an application has a connection for Close to end.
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
