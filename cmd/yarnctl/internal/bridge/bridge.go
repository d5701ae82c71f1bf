// Package bridge serves one call of the Python package, which starts `yarnctl bridge` for each.
//
// The request is one line of JSON on standard input. Each line of the answer is a JSON object with one key: any
// number of "note" and "item", and then "result" or "error". A second line of input cancels the call, and so does
// the caller's death. If that line is "release", an application that the call submitted keeps running.
package bridge

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
	"github.com/yarnctl/yarnctl/internal/base/pause"
)

// request is a call with its arguments. The Python package ships its own copy of this binary, so the format need
// not stay the same between releases.
type request struct {
	Op      string
	Options client.Options
	// Timeout is in seconds.
	Timeout *float64

	App, Target, Queue, Message string
	// Name and URL are those of a link.
	Name, URL string
	// Path or else Spec is the spec.
	Path       string
	Spec       json.RawMessage
	Set        []string
	List       client.ListOptions
	Logs       client.LogOptions
	Status     client.FinalStatus
	Env        map[string]string
	Victims    []string
	Count      int
	Port       string
	LocalPort  int
	Shared     bool
	Progress   float64
	ForRunning bool
	Tasks      client.TaskOptions
	Outputs    client.OutputOptions
	Rerun      client.RerunOptions
	Update     client.UpdateOptions
	RunID      *string
	// Folder is where outputs go.
	Folder string
	// Words are a command that is run for each task, and Path then has the tasks, if a file does.
	Words []string
	// Lease is the term, in seconds, of a lease on the submitted application.
	Lease float64
}

// call is a request that is being served.
type call struct {
	request
	client *client.Client
	// app is the application that the call is about, once there is one.
	app *client.Application

	mu  sync.Mutex
	out *json.Encoder
	// quiet is set once the caller has stopped reading, so that notes cannot fill the pipe.
	quiet bool
}

// errReleased cancels a call whose caller wants the submitted application left running.
var errReleased = errors.New("released")

// errTimedOut is the kind of error of a call that ran out of its Timeout.
var errTimedOut = errors.New("timed out")

// Serve answers one request. The call's own failure is part of the answer, so the error is only that of writing.
func Serve(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // there is work to do after the caller has died
	c := &call{out: json.NewEncoder(stdout)}
	c.out.SetEscapeHTML(false)
	in := bufio.NewReader(stdin)
	line, _ := in.ReadBytes('\n')
	if err := json.Unmarshal(line, &c.request); err != nil {
		return c.send("error", map[string]string{"kind": "invalid", "message": "an argument has the wrong type: " + err.Error()})
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A read cannot be interrupted, so this ends with the process.
	go func() {
		if word, _ := in.ReadString('\n'); strings.TrimSpace(word) == "release" {
			cancel(errReleased)
		}
		cancel(nil)
	}()
	go cancelIfOrphaned(ctx, cancel)
	c.Options.Notify = c.note
	c.Options.Lease = time.Duration(c.Lease * float64(time.Second))
	c.client = client.New(c.Options)
	defer c.client.Close()
	return c.serve(ctx)
}

// cancelIfOrphaned notices the caller's death even if a fork of it keeps our input open.
func cancelIfOrphaned(ctx context.Context, cancel context.CancelCauseFunc) {
	for parent := os.Getppid(); os.Getppid() == parent; {
		if pause.Sleep(ctx, time.Second) != nil {
			return
		}
	}
	cancel(nil)
}

func (c *call) send(kind string, value any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.quiet && kind == "note" {
		return nil
	}
	return c.out.Encode(map[string]any{kind: value})
}

func (c *call) note(message string) { _ = c.send("note", message) }

// sendLastItem sends an item, after which the caller stops reading until it cancels the call.
func (c *call) sendLastItem(value any) error {
	c.mu.Lock()
	c.quiet = true
	c.mu.Unlock()
	return c.send("item", value)
}

func (c *call) serve(ctx context.Context) error {
	bounded := ctx
	if c.Timeout != nil {
		const forever = 1e9 // seconds; more would overflow
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, time.Duration(min(*c.Timeout, forever)*float64(time.Second)))
		defer cancel()
	}
	result, err := c.dispatch(bounded)
	if err == nil {
		return c.send("result", result)
	}
	if errors.Is(bounded.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%w after %gs", errTimedOut, *c.Timeout)
		if c.app != nil {
			err = fmt.Errorf("%w; %s is left as it is%s", err, c.app.ID(), frontend.WaitingReason(ctx, c.app))
		}
	}
	return c.send("error", describe(ctx, c.app, err))
}
