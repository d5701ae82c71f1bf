package logread

import (
	"cmp"
	"context"
	"math"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/container/logfile"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Part is a range of an instance's log, such as one task's.
type Part struct {
	Instance *pb.Instance
	// Size is -1 for all that follows Start.
	Start, Size int64
	// Growing is set if a later part will go on from this one. Its unfinished line is then left for that.
	Growing bool
	// Taken is told how many of its bytes have been dealt with.
	Taken func(size int64)
}

// PartReader reads parts as one log, from whose start the lines' offsets and the filter's Before count.
type PartReader struct{ offset int64 }

// Read passes the lines of one part after another to yield, and reports whether that wants more.
func (r *PartReader) Read(ctx context.Context, app Application, s *Snapshot, parts []Part, filter Filter, yield func(*Line) bool) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	finder := newFinder(app)
	for _, part := range parts {
		own := filter
		if filter.Before > 0 {
			own.Before -= r.offset
			if own.Before <= 0 {
				break
			}
		}
		i := part.Instance
		log := &chosenLog{
			container: container{i.GetContainer(), appstate.Ended(i) || s.Ended}, instance: i,
			label: Label{Instance: i.GetId(), Service: i.GetService(), Rank: int(i.GetRank())},
		}
		var views latestView
		views.publish(s, []*chosenLog{log}, true)
		c := newCursor(log, partSource{&source{views: &views, finder: finder, log: log}, part}, own, part.Growing)
		for line := c.next(ctx); line != nil; line = c.next(ctx) {
			line.Offset += r.offset
			line.End += r.offset
			if !yield(line) {
				c.source.close()
				return false, nil
			}
		}
		r.offset += c.taken()
		part.Taken(c.taken())
	}
	return true, cmp.Or(ctx.Err(), finder.failure())
}

// partSource makes a part look like a whole log.
type partSource struct {
	chunkSource
	part Part
}

func (s partSource) read(ctx context.Context, offset int64, wait bool) (chunk, error) {
	start, size := s.part.Start, s.part.Size
	if size >= 0 && offset >= size {
		return chunk{logSize: size, closed: !s.part.Growing}, nil
	}
	c, err := s.chunkSource.read(ctx, start+min(offset, math.MaxInt64-start), wait)
	if size < 0 {
		size = max(c.logSize-start, 0)
	}
	piece := logfile.Piece{Offset: min(max(c.Offset-start, 0), size)}
	if c.Offset >= start {
		piece.Data = c.Data[:min(int64(len(c.Data)), size-piece.Offset)]
	}
	for _, mark := range c.Marks {
		piece.Marks = append(piece.Marks, logfile.Mark{Offset: max(mark.Offset-start, 0), Millis: mark.Millis})
	}
	c.Piece = piece
	c.logSize = size
	c.closed = !s.part.Growing
	return c, err
}
