package client

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
)

// Current is the name by which a script refers to its own application.
const Current = "current"

// Application finds an application by its id, by the name of one of the user's applications, or, inside one of its
// containers, as [Current]. A name means the one that is active (running or queued), or the newest if none is. If several
// are, the handle is on the newest of those, and can only read: see [Application.Ambiguity].
func (c *Client) Application(ctx context.Context, ref string) (*Application, error) {
	app, err := c.find(ctx, ref)
	return app, kinds.Classify(err)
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
	found := make([]*report, 1)
	if isLocalID || isYARNID {
		found[0], err = p.report(ctx, ref)
	} else {
		found, err = named(ctx, p, ref)
	}
	if err != nil {
		return nil, err
	}
	r := found[0]
	app := c.newApplication(p.owner(ctx, r), r.ID)
	app.ambiguity = ambiguity(found)
	if c.inside != nil && c.inside.GetAppId() == r.ID {
		app.key = c.inside.GetKey()
	}
	return app, nil
}

func isID(ref, prefix string) bool {
	rest, ok := strings.CutPrefix(ref, prefix)
	return ok && strings.Trim(rest, "0123456789") == "_" && rest[0] != '_' && rest[len(rest)-1] != '_'
}

// ListOptions narrows a list of applications. An empty field matches every application.
type ListOptions struct {
	// States match a report's State or, once it has ended, its FinalStatus: [StateFailed] is every application that failed.
	States            []State
	User, Name, Queue string
	// Tags must all be the application's.
	Tags []string
	// Since leaves out those that had ended before it.
	Since time.Time
	// WithoutHistory leaves out those that the ResourceManager has forgotten.
	WithoutHistory bool
	// AnyType includes the applications that yarnctl did not submit.
	AnyType bool
}

// List returns the applications that the ResourceManager remembers, and the user's own from the history, newest first.
func (c *Client) List(ctx context.Context, options ListOptions) ([]Report, error) {
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	found, err := listNewestFirst(ctx, p, options)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	reports := make([]Report, len(found))
	for i, r := range found {
		reports[i] = r.Report
	}
	return reports, nil
}

func listNewestFirst(ctx context.Context, p platform, o ListOptions) ([]*report, error) {
	for _, state := range o.States {
		if state.inYARN() == nil {
			return nil, errkind.Errorf(ErrInvalid, "%q is not a state; try ACCEPTED, RUNNING, SUCCEEDED, FAILED or KILLED", state)
		}
	}
	reports, err := p.list(ctx, o)
	if err == nil && !o.WithoutHistory && (len(o.States) == 0 || slices.ContainsFunc(o.States, State.Ended)) {
		var older []*report
		older, err = p.listForgotten(ctx, o, reports)
		reports = append(reports, older...)
	}
	reports = slices.DeleteFunc(reports, func(r *report) bool { return !o.matches(r) })
	slices.SortFunc(reports, func(a, b *report) int {
		return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(b.ID, a.ID))
	})
	return reports, err
}

func (o ListOptions) matches(r *report) bool {
	inState := func(state State) bool {
		return state == r.State || (r.State.Ended() && string(state) == string(r.FinalStatus))
	}
	lacksTag := func(tag string) bool {
		return !slices.ContainsFunc(r.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
	}
	return (o.Name == "" || r.Name == o.Name) && (o.User == "" || r.User == o.User) && (o.Queue == "" || isQueue(r.Queue, o.Queue)) &&
		(len(o.States) == 0 || slices.ContainsFunc(o.States, inState)) && !slices.ContainsFunc(o.Tags, lacksTag) &&
		(!r.State.Ended() || !r.EndedAt.Before(o.Since))
}

// inYARN returns the states in which YARN may show an application that matches s, or nil if s is no state.
func (s State) inYARN() []State {
	switch s {
	case StateNew, StateNewSaving, StateSubmitted, StateAccepted, StateRunning, StateFinished:
		return []State{s}
	case StateSucceeded, StateFailed, StateKilled:
		return []State{StateFinished, StateFailed, StateKilled}
	}
	return nil
}

// isQueue reports whether a name means the queue with that path. Some Hadoop releases report the whole
// path, and others only its last part.
func isQueue(path, name string) bool {
	return path == name || strings.HasSuffix(path, "."+name) || strings.HasSuffix(name, "."+path)
}
