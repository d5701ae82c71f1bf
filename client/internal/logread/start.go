package logread

import (
	"bytes"
	"context"
	"math"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
)

// start is where the reading of a log begins: skip lines after offset.
type start struct {
	offset int64
	skip   int
	// logSize is the size that the log had when this was worked out.
	logSize int64
}

// findStart searches ever larger windows at the end of a log for where the filter's Tail or Since begins. The
// first window is the tail that the master saves, so a short search needs nothing else.
func findStart(ctx context.Context, source chunkSource, filter Filter, follow bool) (start, error) {
	end, err := source.read(ctx, math.MaxInt64, false)
	if err != nil {
		return start{}, err
	}
	if filter.Before > 0 {
		end.logSize = min(end.logSize, filter.Before)
	}
	for size := int64(appstate.TailSize); ; size *= 8 {
		from := max(end.logSize-size, 0)
		w, err := scanWindow(ctx, source, from, end.logSize, filter.Tail != nil)
		if err != nil {
			return start{}, err
		}
		// A follower shows an unfinished line once it is finished, so there it is not one of the tail.
		if w.unfinished && (!follow || source.ended()) {
			w.lines++
		}
		// The window's first line may be only part of one, so it must be one that is not wanted.
		tooOld := filter.tooOld(w.firstMillis)
		if from > 0 && !tooOld && (filter.Tail == nil || w.lines <= *filter.Tail) {
			continue
		}
		found := start{offset: from, logSize: end.logSize}
		if filter.Tail != nil {
			found.skip = max(w.lines-*filter.Tail, 0)
		}
		if tooOld {
			found.skip = max(found.skip, 1)
		}
		return found, nil
	}
}

// window describes a range of a log.
type window struct {
	firstMillis int64
	// lines counts those that end in the range. unfinished is set if one more has begun.
	lines      int
	unfinished bool
}

// scanWindow reads only the first chunk of the range, unless it is to count lines.
func scanWindow(ctx context.Context, source chunkSource, from, to int64, countLines bool) (window, error) {
	var w window
	for offset := from; offset < to && (offset == from || countLines); {
		c, err := source.read(ctx, offset, false)
		if err != nil || c.End() <= offset {
			w.unfinished = false
			return w, err
		}
		if offset == from {
			w.firstMillis = c.Marks.At(c.Offset)
		}
		if c.Offset > offset && w.unfinished {
			w.lines++ // a gap ends a line
		}
		data := c.From(c.Offset, int(max(to-c.Offset, 0))).Data
		w.lines += bytes.Count(data, []byte("\n"))
		w.unfinished = len(data) > 0 && data[len(data)-1] != '\n'
		offset = c.End()
	}
	return w, nil
}
