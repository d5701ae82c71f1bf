package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/appstate"
	"github.com/yarnctl/yarnctl/internal/hadoop/logs"
	"github.com/yarnctl/yarnctl/internal/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// holdLog is how long an agent holds a read open when there is no new output.
	holdLog = 30 * time.Second
	// nodePollEvery paces a follower that has to make do with the node's web port.
	nodePollEvery = time.Second
	// aggregationWithin bounds the wait for nodes to hand their logs in, which normally takes a second or two.
	aggregationWithin = time.Minute
	aggregationPoll   = 300 * time.Millisecond
)

// read takes one log as far as the master and the node can, and leaves any rest for aggregation.
func (r *logReader) read(ctx context.Context, c *logCursor) {
	var triedNode time.Time
	for ctx.Err() == nil {
		r.mu.Lock()
		o, changed := r.latest, r.changed
		if current := r.byID[c.instance.GetId()]; current != nil {
			c.instance = current
		}
		r.mu.Unlock()

		last := !r.options.Follow || appstate.Ended(c.instance) || o.State.Ended()
		if c.readTail(o.tails) || (!r.options.Master && r.readMaster(ctx, o, c)) {
			c.flush("")
			return
		}
		if last || (!triedNode.IsZero() && time.Since(triedNode) > nodePollEvery) {
			c.trouble, triedNode = r.readNode(ctx, o, c), time.Now()
		} else if triedNode.IsZero() {
			triedNode = time.Now() // the agent is usually back, or its end known, before a poll is due
		}
		if last && c.trouble == nil {
			c.flush("")
			return
		} else if last {
			r.mu.Lock()
			r.unfinished = append(r.unfinished, c)
			r.mu.Unlock()
			return
		}
		select {
		case <-changed:
		case <-time.After(nodePollEvery):
		case <-ctx.Done():
		}
	}
}

// readTail reports whether the log is complete, after reading its saved end if that begins early enough.
func (c *logCursor) readTail(tails map[string]*pb.LogTail) bool {
	if tail := tails[c.instance.GetId()]; tail != nil && tail.GetOffset() <= c.offset {
		data := tail.GetData()
		_, _ = c.Write(data[min(c.offset-tail.GetOffset(), int64(len(data))):]) // it fails only when nobody is listening
		return true
	}
	return c.instance.LogSize != nil && c.offset >= c.instance.GetLogSize()
}

// readMaster reports whether the master gave all that is wanted.
func (r *logReader) readMaster(ctx context.Context, o *observation, c *logCursor) bool {
	if o.api == nil {
		return false
	}
	request := &pb.ReadLogRequest{Instance: c.instance.GetId()}
	if r.options.Follow {
		request.WaitMs = holdLog.Milliseconds()
	}
	// Without following, stop at the size first seen: a script may write faster than we read.
	for goal := int64(-1); ; {
		request.Offset = c.offset
		response, err := o.api.ReadLog(ctx, request)
		if err != nil {
			return false
		}
		if _, err := c.Write(response.GetData()); err != nil {
			return false
		}
		if response.GetClosed() || (goal < 0 && !r.options.Follow) {
			goal = response.GetSize()
		}
		if goal >= 0 && c.offset >= goal {
			return true
		}
	}
}

func (r *logReader) readNode(ctx context.Context, o *observation, c *logCursor) error {
	file, err := r.app.platform.openLog(ctx, o.report, c.instance.GetContainer(), c.name, c.offset)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(c, file)
	return err
}

// readAggregated finishes the logs that no node could give, in one pass over each node's upload.
func (r *logReader) readAggregated(ctx context.Context) error {
	waiting := map[logs.Log]*logCursor{}
	for _, c := range r.unfinished {
		waiting[c.log()] = c
	}
	for start, told := time.Now(), false; len(waiting) > 0; {
		// Asked first: if aggregation had settled before the pass, the pass has seen everything.
		report, err := r.app.platform.report(ctx, r.app.id)
		if err != nil {
			return err
		}
		final := report.logsSettled || !report.State.Ended() || time.Since(start) > aggregationWithin
		r.pass(ctx, report, waiting, final)
		if len(waiting) > 0 && !told && time.Since(start) > explainAfter {
			r.app.client.notify("waiting up to %s for YARN to aggregate %s", appstate.Span(aggregationWithin), verdict.Count(len(waiting), "log"))
			told = true
		}
		if len(waiting) > 0 {
			if err := sleep(ctx, aggregationPoll); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *logCursor) log() logs.Log {
	return logs.Log{Node: c.instance.GetContainer().GetNode(), Container: c.instance.GetContainer().GetId(), Name: c.name}
}

// pass reads what has been aggregated, and takes from waiting each log that is done or not worth more waiting.
func (r *logReader) pass(ctx context.Context, report *report, waiting map[logs.Log]*logCursor, final bool) {
	var requests []logs.Request
	for log, c := range waiting {
		requests = append(requests, logs.Request{Log: log, Offset: c.offset})
	}
	found, failed := map[logs.Log]bool{}, map[logs.Log]error{}
	var current *logCursor
	for file, err := range r.app.platform.aggregated(ctx, report, requests) {
		if about, ok := errors.AsType[*logs.Error](err); ok {
			failed[about.Log] = about.Err
		} else if c := waiting[file.Log]; err == nil && c != nil {
			if current != nil && current != c && failed[current.log()] == nil {
				current.flush("")
			}
			current, found[file.Log] = c, true
			if _, err := io.Copy(c, file); err != nil {
				failed[file.Log] = err
			}
		}
	}
	byName := func(a, b logs.Log) int { return cmp.Compare(a.Name, b.Name) }
	for _, log := range slices.SortedFunc(maps.Keys(waiting), byName) {
		c, err := waiting[log], failed[log]
		// A lost node never hands its logs in.
		lost := c.instance.GetFailure().GetCause() == verdict.Lost && c.instance.LogSize == nil && !errors.Is(c.trouble, logs.ErrGone)
		switch {
		case found[log] && err == nil:
			c.flush("")
		case errors.Is(err, logs.ErrNotAggregated) && !final && !lost:
			continue
		default:
			r.giveUp(ctx, c, err)
		}
		delete(waiting, log)
	}
}

// giveUp says what is missing from a log, and skips to its saved end if there is one.
func (r *logReader) giveUp(ctx context.Context, c *logCursor, aggregation error) {
	why := fmt.Sprintf("on its node %s: %v", c.instance.GetContainer().GetNode(), c.trouble)
	if aggregation != nil {
		why += fmt.Sprintf("; in YARN's aggregated logs: %v", aggregation)
	}
	tail := r.latest.tails[c.instance.GetId()]
	if tail == nil && r.latest.api != nil && c.instance.LogSize != nil {
		offset := max(c.instance.GetLogSize()-appstate.TailSize, c.offset)
		if response, err := r.latest.api.ReadLog(ctx, &pb.ReadLogRequest{Instance: c.instance.GetId(), Offset: offset}); err == nil {
			tail = &pb.LogTail{Offset: offset, Data: response.GetData()}
		}
	}
	if tail == nil {
		c.flush(fmt.Sprintf("whatever follows byte %d could not be read (%s)", c.offset, why))
		return
	}
	if gap := tail.GetOffset() - c.offset; gap > 0 {
		c.flush(fmt.Sprintf("%d bytes before its last lines could not be read (%s)", gap, why))
		c.offset += gap
	}
	c.readTail(map[string]*pb.LogTail{c.instance.GetId(): tail})
	c.flush("")
}
