package client

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// maxLogLine is where a line that never ends is cut into pieces.
const maxLogLine = 64 << 10

// LogOptions selects logs. The zero value is every instance's log as far as it has been written.
type LogOptions struct {
	// Target is a service or an instance.
	Target string
	// Master selects the application master's own log instead.
	Master bool
	// Follow carries on, through restarts, scaling and a new master, until the application or the targeted
	// instance has ended.
	Follow bool
}

// LogLine is a line of an instance's standard output or error.
type LogLine struct {
	Instance string `json:"instance"`
	Service  string `json:"service"`
	Rank     int    `json:"rank"`
	// Text is the line without its newline. It need not be UTF-8.
	Text string `json:"text"`
	// Unterminated is set if no newline followed: at the end of a log, or in a line of more than 64 KiB.
	Unterminated bool `json:"unterminated,omitzero"`
}

// Logs yields each line once, every instance's in the order written. Lines come from the instance's agent, or
// else from its node, from YARN's aggregation (waiting for that if need be), or from the end of the log that
// the master saved. A [*MissingLogError] does not end the sequence; any other error does.
func (a *Application) Logs(ctx context.Context, options LogOptions) iter.Seq2[LogLine, error] {
	return func(yield func(LogLine, error) bool) {
		var producer sync.WaitGroup
		defer producer.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		r := &logReader{app: a, options: options, out: make(chan logBatch), changed: make(chan struct{})}
		var failure error
		producer.Go(func() {
			defer close(r.out)
			failure = r.run(ctx)
		})
		for batch := range r.out {
			for _, line := range batch.lines {
				if !yield(line, nil) {
					return
				}
			}
			if batch.missing != nil && !yield(LogLine{Instance: batch.missing.Instance}, batch.missing) {
				return
			}
		}
		if failure != nil {
			yield(LogLine{}, classify(failure))
		}
	}
}

type logBatch struct {
	lines   []LogLine
	missing *MissingLogError
}

// logReader is one call of Logs.
type logReader struct {
	app     *Application
	options LogOptions
	out     chan logBatch

	mu      sync.Mutex
	latest  *observation
	byID    map[string]*pb.Instance
	changed chan struct{}
	// unfinished holds the logs of which only aggregation can have the rest.
	unfinished []*logCursor
}

func (r *logReader) run(ctx context.Context) error {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	started := map[string]bool{}
	for o, err := range r.app.watch(ctx) {
		if err != nil {
			return err
		}
		selected, err := r.choose(o)
		if err != nil {
			return err
		}
		r.publish(o, selected)
		for _, i := range selected {
			if i.GetStartedAt() == 0 || started[i.GetId()] {
				continue
			}
			started[i.GetId()] = true
			cursor := r.newCursor(ctx, i)
			if r.options.Follow && !appstate.Ended(i) {
				readers.Go(func() { r.read(ctx, cursor) })
			} else {
				r.read(ctx, cursor)
			}
		}
		if !r.options.Follow || (len(selected) == 1 && selected[0].GetId() == r.options.Target && appstate.Ended(selected[0])) {
			break
		}
	}
	readers.Wait()
	if err := r.readAggregated(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

// choose returns the instances whose logs are wanted.
func (r *logReader) choose(o *observation) ([]*pb.Instance, error) {
	if o.Type != applicationType {
		return nil, mark(ErrInvalid, fmt.Errorf("%s is a %s application; read its logs with yarn logs -applicationId %[1]s", o.ID, o.Type))
	}
	if o.state == nil {
		if len(o.warnings) > 0 && (!r.options.Follow || o.State.Ended()) {
			return nil, mark(ErrDenied, fmt.Errorf("the logs of %s cannot be found: %s", o.ID, o.warnings[0]))
		}
		if !r.options.Follow && !o.State.Ended() {
			r.app.client.notify("there are no logs yet; %s", appstate.Describe(o.waits(time.Now()), time.Now()))
		}
		return nil, nil
	}
	if r.options.Master {
		if o.State.Ended() && len(o.state.GetApplication().GetMasters()) == 0 {
			return nil, mark(ErrNotFound, fmt.Errorf("no master of %s got as far as saying where it ran; yarnctl status says why, "+
				"and yarn logs -applicationId %[1]s has what it wrote", o.ID))
		}
		return masterLogs(o), nil
	}
	target := r.options.Target
	var services []string
	for _, service := range o.state.GetServices() {
		services = append(services, service.GetName())
	}
	selected := slices.DeleteFunc(slices.Clone(o.state.GetInstances()), func(i *pb.Instance) bool {
		return target != "" && i.GetService() != target && i.GetId() != target
	})
	if len(selected) == 0 && target != "" && len(services) > 0 && !slices.Contains(services, target) {
		return nil, mark(ErrNotFound, fmt.Errorf("%s has no service or instance %q; its services are %s, and yarnctl ps lists its instances",
			o.ID, target, strings.Join(services, ", ")))
	}
	return selected, nil
}

// masterLogs describes each attempt of the master as an instance with no service.
func masterLogs(o *observation) []*pb.Instance {
	containers := o.state.GetApplication().GetMasters()
	masters := make([]*pb.Instance, len(containers))
	for n, container := range containers {
		masters[n] = &pb.Instance{Id: fmt.Sprintf("master.%d", n+1), Container: container, State: appstate.Running, StartedAt: 1}
		if n < len(containers)-1 || o.State.Ended() {
			masters[n].State = appstate.Killed
		}
	}
	return masters
}

func (r *logReader) publish(o *observation, selected []*pb.Instance) {
	byID := make(map[string]*pb.Instance, len(selected))
	for _, i := range selected {
		byID[i.GetId()] = i
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest, r.byID = o, byID
	close(r.changed)
	r.changed = make(chan struct{})
}

// logCursor is how far one log has been read. Writing to it yields lines.
type logCursor struct {
	instance *pb.Instance
	name     string
	offset   int64
	partial  []byte
	send     func(logBatch) error
	// trouble is why the last source could not give the rest.
	trouble error
}

func (r *logReader) newCursor(ctx context.Context, i *pb.Instance) *logCursor {
	c := &logCursor{instance: i, name: appstate.LogName(i.GetId())}
	if r.options.Master {
		c.name = appstate.MasterLog
	}
	c.send = func(batch logBatch) error {
		select {
		case r.out <- batch:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c
}

func (c *logCursor) Write(data []byte) (int, error) {
	c.offset += int64(len(data))
	var lines []LogLine
	rest := append(c.partial, data...) //nolint:gocritic // partial is replaced below
	for {
		if end := bytes.IndexByte(rest[:min(len(rest), maxLogLine+1)], '\n'); end >= 0 {
			lines, rest = append(lines, c.line(rest[:end], false)), rest[end+1:]
		} else if len(rest) > maxLogLine {
			lines, rest = append(lines, c.line(rest[:maxLogLine], true)), rest[maxLogLine:]
		} else {
			break
		}
	}
	c.partial = bytes.Clone(rest)
	if len(lines) == 0 {
		return len(data), nil
	}
	return len(data), c.send(logBatch{lines: lines})
}

func (c *logCursor) line(text []byte, unterminated bool) LogLine {
	i := c.instance
	return LogLine{Instance: i.GetId(), Service: i.GetService(), Rank: int(i.GetRank()), Text: string(text), Unterminated: unterminated}
}

// flush yields a last line that has no newline, and then says what is missing, if anything is.
func (c *logCursor) flush(missing string) {
	var batch logBatch
	if len(c.partial) > 0 {
		batch.lines, c.partial = []LogLine{c.line(c.partial, true)}, nil
	}
	if missing != "" {
		batch.missing = &MissingLogError{Instance: c.instance.GetId(), Reason: missing}
	}
	_ = c.send(batch) // it fails only when nobody is listening
}
