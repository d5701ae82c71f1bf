package logread

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/pause"
)

// chunkSource is what a cursor needs of a [source].
type chunkSource interface {
	read(ctx context.Context, offset int64, wait bool) (chunk, error)
	ended() bool
	close()
}

// phase is how far a cursor has fetched. It may still hold lines in any of them.
type phase int

const (
	// inBacklog: some of what had been written at the start has not been fetched.
	inBacklog phase = iota
	// caughtUp: more can be had only by waiting for it.
	caughtUp
	// finished: nothing more will be fetched.
	finished
)

// cursor turns one log into the lines that are wanted of it.
type cursor struct {
	log    *chosenLog
	source chunkSource
	filter Filter
	follow bool

	phase phase
	// needsStart is set until the offset at which Tail or Since begins has been found.
	needsStart bool
	// backlogEnd is the log's size when it was first read, or -1 before that.
	backlogEnd int64
	lines      splitter
	frames     frames
	// draftEnd is where the last draft ended.
	draftEnd int64
	// missing is a notice to give after the lines that have been fetched, and afterGap is the chunk to go on with.
	missing  string
	afterGap *chunk
	// line is reused for every result, since passing lines by value makes a long log much slower to read.
	line Line
}

func newCursor(log *chosenLog, source chunkSource, filter Filter, follow bool) *cursor {
	c := &cursor{log: log, source: source, filter: filter, follow: follow, backlogEnd: -1, missing: log.missing}
	// Only an instance's log has times to search by.
	c.needsStart = filter.Tail != nil || (!filter.Since.IsZero() && log.instance != nil)
	if log.missing != "" {
		c.phase = finished
	}
	return c
}

// next returns the next line of the backlog, or nil. It is valid until the next call.
func (c *cursor) next(ctx context.Context) *Line {
	for {
		if line := c.pop(); line != nil {
			return line
		}
		if c.phase != inBacklog {
			c.source.close()
			return nil
		}
		c.fill(ctx, false)
	}
}

// pop returns the next line, or notice, in what has been fetched, or nil.
func (c *cursor) pop() *Line {
	for raw := c.nextRaw(); raw != nil; raw = c.nextRaw() {
		if c.log.file == appstate.MasterLog {
			raw.millis = masterLogTime(raw.text)
		}
		if !c.filter.tooOld(raw.millis) && (c.filter.Grep == nil || c.filter.Grep.Match(raw.text)) {
			c.line = Line{
				Label: &c.log.label, Millis: raw.millis, Text: string(raw.text), Unterminated: !raw.terminated,
				Offset: raw.offset, End: c.lines.unread.Offset,
			}
			return &c.line
		}
	}
	end := c.lines.end()
	if c.phase == finished {
		c.lines = splitter{} // frees its buffer
		c.lines.seek(end)
	}
	if c.missing == "" {
		return c.draft()
	}
	c.line = Line{Label: &c.log.label, Missing: c.missing, Offset: end, End: end}
	if c.afterGap != nil {
		c.line.End = c.afterGap.Offset
	}
	c.missing = ""
	return &c.line
}

// taken is the offset of the first line that has not been returned or passed over.
func (c *cursor) taken() int64 { return c.frames.joined(c.lines.unfinished()).offset }

func (c *cursor) nextRaw() *rawLine {
	raw := c.lines.next()
	if !c.filter.LastFrames {
		return raw
	}
	for raw != nil && !c.frames.reduce(raw, !raw.terminated && len(c.lines.unread.Data) > 0) {
		raw = c.lines.next()
	}
	if raw == nil && c.lines.flushing {
		return c.frames.flush()
	}
	return raw
}

// draft returns the line that is being written, if that is wanted and has changed. Grep cannot judge one yet.
func (c *cursor) draft() *Line {
	if !c.filter.Drafts || c.filter.Grep != nil || c.phase != caughtUp || c.lines.skip > 0 || c.lines.end() == c.draftEnd {
		return nil
	}
	c.draftEnd = c.lines.end()
	raw := c.frames.draft(c.lines.unfinished())
	if len(raw.text) == 0 || c.filter.tooOld(raw.millis) {
		return nil
	}
	c.line = Line{
		Label: &c.log.label, Millis: raw.millis, Text: string(raw.text), Unterminated: true, Draft: true,
		Offset: raw.offset, End: c.draftEnd,
	}
	return &c.line
}

// masterLogTime reads the time that slog puts at the start of a line.
func masterLogTime(text []byte) int64 {
	field, _, _ := bytes.Cut(text, []byte(" "))
	at, err := time.Parse("time="+time.RFC3339, string(field))
	if err != nil {
		return 0
	}
	return at.UnixMilli()
}

// fill fetches a chunk, once pop has returned all that it can. With wait, it waits for the log to grow.
func (c *cursor) fill(ctx context.Context, wait bool) {
	next, err := c.fetch(ctx, wait)
	switch {
	case ctx.Err() != nil:
		c.phase = finished
	case errors.Is(err, errNotYet):
		c.phase = caughtUp
	case err != nil:
		c.phase = finished
		c.lines.flush()
		c.missing = fmt.Sprintf("whatever follows byte %d could not be read (%v)", c.lines.end(), err)
	case next.Offset > c.lines.end():
		c.beginGap(next)
	default:
		c.add(next)
	}
}

func (c *cursor) fetch(ctx context.Context, wait bool) (chunk, error) {
	if next := c.afterGap; next != nil {
		c.afterGap = nil
		c.lines.seek(next.Offset)
		return *next, nil
	}
	for c.needsStart {
		err := c.seekStart(ctx)
		if errors.Is(err, errNotYet) && wait {
			err = pause.Sleep(ctx, nodePollEvery)
		}
		if err != nil {
			return chunk{}, err
		}
	}
	return c.source.read(ctx, c.lines.end(), wait)
}

func (c *cursor) seekStart(ctx context.Context) error {
	found, err := findStart(ctx, c.source, c.filter, c.follow)
	if err != nil {
		return err
	}
	c.needsStart = false
	c.backlogEnd = found.logSize
	c.lines.seek(found.offset)
	c.lines.skip = found.skip
	return nil
}

// beginGap holds back the chunk that follows a gap until the lines before the gap have been returned.
func (c *cursor) beginGap(next chunk) {
	c.afterGap = &next
	c.lines.flush()
	if c.lines.skip > 0 {
		return // the gap lies before the wanted lines
	}
	why := cmp.Or(next.whyGap, "are not on its node: rotation dropped them (YARNCTL_LOG_FILE_MB sets its size), unless the disk was full")
	c.missing = fmt.Sprintf("%d bytes, from byte %d on, %s", next.Offset-c.lines.end(), c.lines.end(), why)
}

func (c *cursor) add(next chunk) {
	if c.backlogEnd < 0 {
		c.backlogEnd = next.logSize
	}
	if !c.follow {
		// Stop at the end of the backlog, since a script may write faster than we read.
		next.Piece = next.From(next.Offset, int(max(c.backlogEnd-next.Offset, 0)))
	}
	c.lines.add(next.Piece)
	end, empty := c.lines.end(), len(next.Data) == 0

	c.missing = next.damage
	if empty && !c.follow && end < c.backlogEnd {
		c.missing = fmt.Sprintf("its node has only the first %d of %d bytes", end, c.backlogEnd)
	}
	backlogRead := empty || end >= c.backlogEnd
	switch {
	case next.closed && end >= next.logSize, backlogRead && !c.follow:
		c.phase = finished
		c.lines.flush()
	case backlogRead:
		c.phase = caughtUp
	default:
		c.phase = inBacklog
	}
}
