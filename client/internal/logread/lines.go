package logread

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
)

// Lines passes each wanted line to yield, which must not keep it, until that returns false. The backlog, which is
// what had been written at the start, comes in the order of time. With Follow, the rest comes as it arrives.
func Lines(ctx context.Context, app Application, options Options, yield func(*Line) bool) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	batches := make(chan batch)
	startFollowing := func(c *cursor) { tasks.Go(func() { follow(ctx, c, batches) }) }
	finder := newFinder(app)
	backlog := make(chan []*cursor, 1)
	tasks.Go(func() {
		if err := watch(ctx, app, options, finder, backlog, startFollowing); err != nil {
			cancel(err)
		}
	})

	var cursors []*cursor
	select {
	case cursors = <-backlog:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !readBacklog(ctx, cursors, yield) {
		return nil
	}
	if options.CaughtUp != nil {
		options.CaughtUp()
	}
	for _, c := range cursors {
		if c.phase != finished {
			startFollowing(c)
		}
	}
	go func() {
		tasks.Wait()
		close(batches)
	}()
	for b := range batches {
		for line := b.cursor.pop(); line != nil; line = b.cursor.pop() {
			if !yield(line) {
				return nil
			}
		}
		b.taken <- struct{}{}
	}
	return cmp.Or(context.Cause(ctx), finder.failure())
}

// watch chooses logs from each snapshot. It sends those of the first to backlog, and has later ones followed.
func watch(ctx context.Context, app Application, options Options, finder *finder, backlog chan<- []*cursor, startFollowing func(*cursor)) error {
	chooser := newChooser(app, options, finder)
	var views latestView
	known := map[Label]bool{}
	first := true
	for s, err := range app.Watch(ctx) {
		if err != nil {
			return err
		}
		chosen, err := chooser.choose(ctx, s)
		if !first && !s.Ended && errors.Is(kinds.Classify(err), kinds.ErrUnreachable) {
			continue // Watch waits, for a bounded time, for a ResourceManager that is down
		} else if err != nil {
			return err
		}
		if chooser.mode == undecided && s.Outage != nil {
			continue // what is there once HDFS is back is the backlog
		}
		last := !options.Follow || s.Ended || instanceHasEnded(s, options.Target)
		views.publish(s, chosen, last)

		filter := options.Filter
		if !first && !options.Failed {
			filter.Tail = nil // a log that begins while we follow is all new, unlike one that is chosen when it fails
		}
		var cursors []*cursor
		for _, log := range chosen {
			if !known[log.label] {
				known[log.label] = true
				source := &source{views: &views, finder: finder, follow: options.Follow, log: log}
				cursors = append(cursors, newCursor(log, source, filter, options.Follow))
			}
		}
		if first {
			backlog <- cursors
		} else {
			for _, c := range cursors {
				startFollowing(c)
			}
		}
		if last {
			break
		}
		first = false
	}
	return nil
}

func instanceHasEnded(s *Snapshot, id string) bool {
	for _, i := range s.State.GetInstances() {
		if i.GetId() == id {
			return appstate.Ended(i)
		}
	}
	return false
}

// readBacklog yields what the logs hold now: those of instances in the order of time, and then the plain files
// one by one. It reports whether the caller wants more.
func readBacklog(ctx context.Context, cursors []*cursor, yield func(*Line) bool) bool {
	defer func() {
		for _, c := range cursors {
			c.source.close()
		}
	}()
	var instances, files []mergeInput
	for _, c := range cursors {
		input := mergeInput{notBefore: c.log.instance.GetCreatedAt(), next: func() *Line { return c.next(ctx) }}
		if c.log.instance != nil {
			instances = append(instances, input)
		} else {
			files = append(files, input)
		}
	}
	return merge(instances, yield) && concatenate(files, yield)
}

// batch lends a cursor that has fetched more to the goroutine that yields lines, until that signals taken.
type batch struct {
	cursor *cursor
	taken  chan<- struct{}
}

// follow sends a batch whenever a log has grown, until it has ended.
func follow(ctx context.Context, c *cursor, batches chan<- batch) {
	defer c.source.close()
	taken := make(chan struct{}, 1)
	for c.phase != finished {
		c.fill(ctx, true)
		select {
		case batches <- batch{c, taken}:
		case <-ctx.Done():
			return
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return
		}
	}
}
