package page

import (
	"context"
	"net/http"
	"strings"
	"sync"
)

// Run is an application in the list of recent runs. Times are Unix milliseconds.
type Run struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Queue  string `json:"queue"`
	Status string `json:"status"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
	// Verdict is the first line of its diagnostics, once it has ended.
	Verdict string `json:"verdict"`
}

// RunsSource is where the list of recent runs gets its content.
type RunsSource struct {
	// List returns the runs, newest first, and how many older ones it leaves out.
	List func(context.Context) (runs []Run, older int, err error)
	// Open returns the source of one application's page.
	Open func(ctx context.Context, id string) (Source, error)
}

// Runs serves a list of runs, and the page of each under /ID/. It lets anyone in, so it belongs behind [ForOwner].
type Runs struct {
	source RunsSource

	mu    sync.Mutex
	pages map[string]*Handler
}

// NewRuns returns a handler that must be closed.
func NewRuns(source RunsSource) *Runs { return &Runs{source: source, pages: map[string]*Handler{}} }

func (l *Runs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if first != "" && first != "state.json" {
		l.serveRun(w, r, first)
		return
	}
	setCommonHeaders(w)
	switch {
	case !allowOnlyReads(w, r):
	case first == "":
		runsDocument().serve(w)
	default:
		ctx, cancel := context.WithTimeout(r.Context(), loadTimeout)
		defer cancel()
		runs, older, err := l.source.List(ctx)
		replyJSON(w, map[string]any{"runs": runs, "older": older}, err)
	}
}

func (l *Runs) serveRun(w http.ResponseWriter, r *http.Request, id string) {
	page, err := l.page(r.Context(), id)
	if err != nil {
		refuse(w, err)
		return
	}
	http.StripPrefix("/"+id, page).ServeHTTP(w, r)
}

func (l *Runs) page(ctx context.Context, id string) (*Handler, error) {
	l.mu.Lock()
	page := l.pages[id]
	l.mu.Unlock()
	if page != nil {
		return page, nil
	}
	source, err := l.source.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pages[id] == nil {
		l.pages[id] = New(source)
		l.pages[id].listed = true
	}
	return l.pages[id], nil
}

// Close closes the pages that were opened.
func (l *Runs) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, page := range l.pages {
		page.Close()
	}
}
