package page

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// keepFeedFor is how long logs are followed after the last request for them.
	keepFeedFor = 15 * time.Second
	// awaitBacklogFor spares most pages an empty first answer.
	awaitBacklogFor = time.Second
	// leastShare is how many lines each log keeps, however many logs there are.
	leastShare = 5
)

// feeds follow logs on behalf of the tabs that poll for them. Tabs that show the same logs share a feed.
type feeds struct {
	read      LogReader
	following sync.WaitGroup

	mu     sync.Mutex
	open   map[LogChoice]*feed
	closed bool
}

// feedAnswer is what a feed has had since a cursor.
type feedAnswer struct {
	Lines  []Line `json:"lines"`
	Drafts []Line `json:"drafts"`
	Cursor string `json:"cursor"`
	// Loading is set until the backlog has come, and Done once the logs have ended.
	Loading bool   `json:"loading,omitzero"`
	Done    bool   `json:"done,omitzero"`
	Error   string `json:"error,omitzero"`
}

func (s *feeds) poll(ctx context.Context, query LogQuery, cursor string) feedAnswer {
	f := s.find(query)
	if f == nil {
		return feedAnswer{Error: "yarnctl ui is stopping"}
	}
	if cursor == "" {
		select {
		case <-f.caughtUp:
		case <-time.After(awaitBacklogFor):
		case <-ctx.Done():
		}
	}
	answer := f.since(cursor)
	if answer.Error != "" {
		s.drop(query.LogChoice, f) // so the next poll tries again
	}
	return answer
}

// find returns the feed of those logs, which it starts if need be, or nil after close.
func (s *feeds) find(query LogQuery) *feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if f := s.open[query.LogChoice]; f != nil {
		f.idle.Reset(keepFeedFor)
		return f
	}
	ctx, stop := context.WithCancel(context.Background()) // it outlives the request
	f := &feed{id: rand.Text(), stop: stop, caughtUp: make(chan struct{}), logs: map[string]*lastLines{}, drafts: map[string]Line{}}
	f.idle = time.AfterFunc(keepFeedFor, func() { s.drop(query.LogChoice, f) })
	s.open[query.LogChoice] = f
	s.following.Go(func() { f.follow(ctx, s.read, query) })
	return f
}

func (s *feeds) drop(choice LogChoice, f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.idle.Stop()
	f.stop()
	if s.open[choice] == f {
		delete(s.open, choice)
	}
}

func (s *feeds) close() {
	s.mu.Lock()
	s.closed = true
	open := maps.Clone(s.open)
	s.mu.Unlock()
	for choice, f := range open {
		s.drop(choice, f)
	}
	s.following.Wait()
}

// feed keeps the last lines of some logs. Each log has an equal share, so that a loud one cannot push out the others.
type feed struct {
	id       string
	stop     context.CancelFunc
	idle     *time.Timer
	caughtUp chan struct{}

	mu     sync.Mutex
	logs   map[string]*lastLines
	drafts map[string]Line
	count  int64
	ended  bool
	err    error
}

func (f *feed) follow(ctx context.Context, read LogReader, query LogQuery) {
	query.CaughtUp = sync.OnceFunc(func() { close(f.caughtUp) })
	defer query.CaughtUp()
	err := read(ctx, query, f.add)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.err = cmp.Or(err, ctx.Err())
}

func (f *feed) add(line Line) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if line.Draft {
		f.drafts[line.Instance] = line
		return true
	}
	delete(f.drafts, line.Instance)
	if f.logs[line.Instance] == nil {
		f.logs[line.Instance] = &lastLines{}
		for _, log := range f.logs {
			log.trim(f.share())
		}
	}
	f.count++
	f.logs[line.Instance].add(numbered{line, f.count}, f.share())
	return true
}

func (f *feed) share() int { return max(maxLines/len(f.logs), leastShare) }

// since takes the cursor of another feed for the start. The page knows lines that it has by their offsets.
func (f *feed) since(cursor string) feedAnswer {
	f.mu.Lock()
	defer f.mu.Unlock()
	var seen int64
	if number, ours := strings.CutPrefix(cursor, f.id); ours {
		seen, _ = strconv.ParseInt(number, 10, 64)
	}
	var fresh []numbered
	for _, log := range f.logs {
		from, _ := slices.BinarySearchFunc(log.lines, seen+1, func(line numbered, number int64) int { return cmp.Compare(line.number, number) })
		fresh = append(fresh, log.lines[from:]...)
	}
	slices.SortFunc(fresh, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	answer := feedAnswer{Lines: []Line{}, Drafts: []Line{}, Cursor: f.id + strconv.FormatInt(f.count, 10), Done: f.ended && f.err == nil}
	for _, line := range fresh {
		answer.Lines = append(answer.Lines, line.shown())
	}
	for _, instance := range slices.Sorted(maps.Keys(f.drafts)) {
		answer.Drafts = append(answer.Drafts, f.drafts[instance].shown())
	}
	if f.err != nil {
		answer.Error = f.err.Error()
	}
	select {
	case <-f.caughtUp:
	default:
		answer.Loading = !f.ended
	}
	return answer
}

// numbered is a line with its place in the order of arrival.
type numbered struct {
	Line
	number int64
}

// lastLines is the end of one log.
type lastLines struct {
	lines []numbered
	bytes int
}

func (l *lastLines) add(line numbered, limit int) {
	l.lines = append(l.lines, line)
	l.bytes += len(line.Text)
	l.trim(limit)
}

func (l *lastLines) trim(limit int) {
	for len(l.lines) > limit || (len(l.lines) > 1 && l.bytes > limit*bytesPerLine) {
		l.bytes -= len(l.lines[0].Text)
		l.lines[0] = numbered{} // frees its text
		l.lines = l.lines[1:]
	}
}
