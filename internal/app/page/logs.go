package page

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/yarnctl/yarnctl/internal/base/termtext"
)

const (
	// maxLines bounds an answer, and what a feed keeps. maxMatches bounds a search.
	maxLines   = 5000
	maxMatches = 1000
	// bytesPerLine turns a bound on lines into one on their text.
	bytesPerLine = 1 << 10
)

// LogChoice says whose logs are meant.
type LogChoice struct {
	// Target is a service or an instance, or empty for all.
	Target string
	// OfTask narrows a service to the one log of that Task.
	OfTask bool
	Task   int
}

// Name is what the lines of the one log that is meant have as their Instance.
func (c LogChoice) Name() string {
	if c.OfTask {
		return fmt.Sprintf("%s task %d", c.Target, c.Task)
	}
	return c.Target
}

// LogQuery says which of their lines are wanted.
type LogQuery struct {
	LogChoice
	// Tail, unless it is 0, is how many lines of each log. They end at the offset Before, unless that is 0.
	Tail   int
	Before int64
	// Exact asks for every frame of a progress bar, and not only the last.
	Exact bool
	// CaughtUp, unless it is nil, asks to follow the logs, with drafts. It is called once their backlog has come.
	CaughtUp func()
}

// LogReader passes lines to yield until that returns false.
type LogReader func(ctx context.Context, query LogQuery, yield func(Line) bool) error

// Line is a line of a log or, with Note set, a remark on a part that cannot be read.
type Line struct {
	Instance string `json:"instance"`
	Text     string `json:"text"`
	// Offset and End are the bytes of the log that it stands for. They tell the page what it has, and what it lacks.
	Offset int64 `json:"offset"`
	End    int64 `json:"end"`
	Millis int64 `json:"time,omitzero"`
	Note   bool  `json:"note,omitzero"`
	// Draft is set while it is still being written.
	Draft        bool `json:"-"`
	Unterminated bool `json:"-"`
}

// shown leaves only those terminal codes that the page acts on.
func (l Line) shown() Line {
	l.Text = termtext.Colored(l.Text)
	return l
}

// serveLogs answers every request at once, or as soon as it has read enough. A browser allows one server six
// connections in all its tabs, so none may be held open.
func (h *Handler) serveLogs(w http.ResponseWriter, r *http.Request) {
	query := LogQuery{LogChoice: LogChoice{Target: r.FormValue("target")}}
	task, err := strconv.Atoi(r.FormValue("task"))
	query.Task = task
	query.OfTask = err == nil
	tail, _ := strconv.Atoi(r.FormValue("tail")) // anything but a number means the most
	tail = min(cmp.Or(max(tail, 0), maxLines), maxLines)
	switch r.URL.Path {
	case "/logs":
		query.Tail = tail
		replyJSON(w, h.feeds.poll(r.Context(), query, r.FormValue("cursor")), nil)
	case "/logs/earlier":
		query.Tail = tail
		query.Before, _ = strconv.ParseInt(r.FormValue("before"), 10, 64) // and here the end
		lines, err := readEarlier(r.Context(), h.Logs, query)
		replyJSON(w, map[string][]Line{"lines": lines}, err)
	case "/logs/search":
		found, err := search(r.Context(), h.Logs, query, r.FormValue("text"))
		replyJSON(w, found, err)
	case "/logs/download":
		name := strings.ReplaceAll(cmp.Or(query.Name(), "all"), " ", "-") + ".log"
		serveDownload(w, name, func(to io.Writer) error { return copyLogs(r.Context(), h.Logs, query, to) })
	default:
		http.NotFound(w, r)
	}
}

func readEarlier(ctx context.Context, read LogReader, query LogQuery) ([]Line, error) {
	var kept lastLines
	err := read(ctx, query, func(line Line) bool {
		kept.add(numbered{Line: line}, maxLines)
		return true
	})
	lines := make([]Line, len(kept.lines))
	for n, line := range kept.lines {
		lines[n] = line.shown()
	}
	return lines, err
}

// matches are the first lines that hold a text, with the notes on what could not be searched.
type matches struct {
	Lines []Line `json:"lines"`
	More  bool   `json:"more"`
}

// search looks at the text as it is shown, whatever its case.
func search(ctx context.Context, read LogReader, query LogQuery, text string) (matches, error) {
	text = strings.ToLower(text)
	found, size := matches{Lines: []Line{}}, 0
	err := read(ctx, query, func(line Line) bool {
		if !line.Note && !strings.Contains(strings.ToLower(termtext.Plain(line.Text)), text) {
			return true
		}
		found.More = len(found.Lines) == maxMatches || size > maxMatches*bytesPerLine
		if !found.More {
			found.Lines = append(found.Lines, line.shown())
			size += len(line.Text)
		}
		return !found.More
	})
	return found, err
}

// copyLogs writes one instance's log byte for byte, and several with each line after its instance's name.
func copyLogs(ctx context.Context, read LogReader, query LogQuery, to io.Writer) error {
	query.Exact = true
	var failed error
	err := read(ctx, query, func(line Line) bool {
		switch {
		case line.Note:
			_, failed = fmt.Fprintf(to, "\nyarnctl: the log of %s is incomplete: %s\n", line.Instance, line.Text)
		case line.Instance != query.Name():
			_, failed = fmt.Fprintf(to, "[%s] %s\n", line.Instance, line.Text)
		case line.Unterminated:
			_, failed = io.WriteString(to, line.Text)
		default:
			_, failed = fmt.Fprintln(to, line.Text)
		}
		return failed == nil
	})
	return cmp.Or(failed, err)
}
