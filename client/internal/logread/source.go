package logread

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/container/logfile"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// agentLongPoll is how long an agent holds a read open when there is no new output.
	agentLongPoll = 30 * time.Second
	// Each open read costs the master memory. So past maxOpenReads logs take turns, each of turnPoll.
	maxOpenReads = 1000
	turnPoll     = 2 * time.Second
	// nodePollEvery paces a follower that has to read from the node's web port.
	nodePollEvery = time.Second
)

// errNotYet means that a log cannot be read now, but may be by a follower that waits.
var errNotYet = errors.New("it cannot be read yet")

// chunk is a part of a log. It begins later than was asked if the log has a gap there.
type chunk struct {
	logfile.Piece
	// logSize is the size of the whole log, and closed says that it will grow no more.
	logSize int64
	closed  bool
	// whyGap explains a gap that is not due to rotation.
	whyGap string
	// damage is set if the bytes up to the end of this chunk failed their checksum.
	damage string
}

// source gets the bytes of one log from the first place that has them: the tail in the history, the agent, or the
// container's folder. If none does, it skips to the tail that the master saved.
type source struct {
	views  *latestView
	finder *finder
	follow bool
	// log is as the latest view has it.
	log *chosenLog
	// stream is the file that the last read came from, if it has more.
	stream *stream
	// pollAt is when a follower may next ask the node.
	pollAt time.Time
	// behind is set if the agent had more than its last answer held.
	behind bool
}

// read returns a chunk that is valid until the next call. With wait, it waits for there to be one.
func (s *source) read(ctx context.Context, offset int64, wait bool) (chunk, error) {
	for {
		v := s.views.get()
		s.refresh(v)
		if c, ok := s.readWithoutSearch(ctx, v, offset, wait); ok {
			return c, nil
		}
		if wait && s.pollAt.IsZero() && s.log.instance != nil && !s.log.ended {
			s.pollAt = time.Now().Add(nodePollEvery) // the agent is usually back, or its end known, by then
		}
		if !wait || v.last || !time.Now().Before(s.pollAt) {
			c, err := s.searchFolders(ctx, v, offset)
			switch {
			case err == nil && (!wait || c.closed || c.End() > offset):
				return c, nil
			case err != nil && (v.last || s.lostWithNode()):
				return s.skipToTail(ctx, v, offset, err)
			case !wait:
				return chunk{}, errNotYet
			}
			s.pollAt = time.Now().Add(nodePollEvery)
		}
		select {
		case <-v.replaced:
		case <-time.After(time.Until(s.pollAt)):
		case <-ctx.Done():
			return chunk{}, ctx.Err()
		}
	}
}

// ended reports whether the log was known to be complete at the last read.
func (s *source) ended() bool { return s.log.ended }

// refresh takes over what a view says of the log.
func (s *source) refresh(v *view) {
	latest, listed := v.logs[s.log.label]
	if !listed {
		latest = s.log
	}
	// The master forgets only instances that have ended, and a follower's last view ends every log.
	forgotten := !listed && v.Master != nil && latest.instance != nil &&
		!slices.ContainsFunc(v.State.GetInstances(), func(i *pb.Instance) bool { return i.GetId() == latest.instance.GetId() })
	if !latest.ended && (forgotten || (v.last && s.follow)) {
		latest = new(*latest)
		latest.ended = true
	}
	if latest.ended != s.log.ended {
		s.pollAt = time.Time{}
	}
	s.log = latest
}

// lostWithNode reports whether the log went down with its node, which will then never aggregate it.
func (s *source) lostWithNode() bool {
	i := s.log.instance
	return i.GetFailure().GetCause() == verdict.Lost && i.LogSize == nil
}

// readWithoutSearch tries the places that need no listing of a folder: the tail in the history, the file that is
// open, and the agent by way of the master.
func (s *source) readWithoutSearch(ctx context.Context, v *view, offset int64, wait bool) (chunk, bool) {
	i := s.log.instance
	if tail := v.Tails[i.GetId()]; tail != nil && tail.GetOffset() <= offset {
		piece := logfile.Piece{Offset: tail.GetOffset(), Data: tail.GetData(), Marks: logfile.Decode(tail.GetTimes())}
		return chunk{Piece: piece.From(offset, math.MaxInt), logSize: piece.End(), closed: true}, true
	}
	if i != nil && i.LogSize != nil && offset >= i.GetLogSize() {
		return chunk{logSize: i.GetLogSize(), closed: true}, true
	}
	if s.stream != nil && s.stream.offset == offset {
		if c, err := s.readStream(v); err == nil {
			return c, true
		}
	}
	s.close()
	if i == nil || v.Master == nil {
		return chunk{}, false
	}
	request := &pb.ReadLogRequest{Instance: i.GetId(), Offset: offset, MaxBytes: uint32(v.chunkSize())}
	if wait {
		request.WaitMs = agentLongPoll.Milliseconds()
	}
	if len(v.logs) > maxOpenReads {
		turns := v.turns.waiting
		if !wait || s.behind {
			turns = v.turns.quick
		}
		if turns.Acquire(ctx, 1) != nil {
			return chunk{}, false
		}
		defer turns.Release(1)
		request.WaitMs = min(request.GetWaitMs(), turnPoll.Milliseconds())
	}
	response, err := v.Master.ReadLog(ctx, request)
	if err != nil {
		return chunk{}, false
	}
	s.pollAt = time.Time{}
	piece := logfile.Piece{Offset: response.GetOffset(), Data: response.GetData(), Marks: logfile.Decode(response.GetTimes())}
	s.behind = piece.End() < response.GetSize()
	return chunk{Piece: piece, logSize: response.GetSize(), closed: response.GetClosed()}, true
}

// searchFolders reads from the container's folder, on its node or as it was aggregated.
func (s *source) searchFolders(ctx context.Context, v *view, offset int64) (c chunk, err error) {
	awaitUpload := v.last && !s.lostWithNode()
	// The text is read without its times only if no place has both.
	for _, withTimes := range []bool{true, false} {
		err = s.finder.withFolder(ctx, v.Report, s.log.container, awaitUpload, func(f folder) (err error) {
			c, err = s.readFolder(v, f, offset, withTimes)
			return err
		})
		if !errors.Is(err, errTimes) {
			break
		}
	}
	return c, err
}

func (s *source) readFolder(v *view, f folder, offset int64, withTimes bool) (chunk, error) {
	whole, next, err := locate(s.log, f, offset)
	if next == nil || err != nil {
		return whole, err
	}
	withTimes = withTimes && s.log.instance != nil && f.has(next.name+logfile.TimesSuffix)
	if err := next.open(f, withTimes); err != nil {
		return whole, err
	}
	s.stream = next
	return s.readStream(v)
}

func (s *source) readStream(v *view) (chunk, error) {
	c, err := s.stream.read(v.chunkSize())
	if err != nil || s.stream.offset >= s.stream.end {
		s.close()
	}
	return c, err
}

// skipToTail returns the end of the log that the master saved if there is one, and else the failure.
func (s *source) skipToTail(ctx context.Context, v *view, offset int64, failure error) (chunk, error) {
	i := s.log.instance
	if i == nil || i.LogSize == nil {
		return chunk{}, failure
	}
	// Among many containers a tail is shorter, and only the master knows by how much.
	for size := int64(appstate.TailSize); size > 0; size /= 2 {
		from := i.GetLogSize() - size
		if tail := v.Tails[i.GetId()]; tail != nil {
			from = tail.GetOffset()
		}
		if c, ok := s.readWithoutSearch(ctx, v, max(from, offset), false); ok {
			c.whyGap = fmt.Sprintf("could not be read (%v)", failure)
			return c, nil
		}
	}
	return chunk{}, failure
}

// close closes the open file. The source can still be read.
func (s *source) close() {
	if s.stream != nil {
		s.stream.close()
	}
	s.stream = nil
}
