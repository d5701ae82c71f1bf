// Package page is an application's web page, with its metrics. The master serves it to YARN's proxy, and a
// client on loopback. Every address in it is relative, so it works under any prefix:
//
//	/             the page: one document, which asks only for what follows
//	/state.json   what the page shows
//	/logs         new log lines, if there is a source of them; also /logs/earlier, /logs/search and /logs/download
//	/metrics      for Prometheus
//	/pages/ROUTE  a page that a script has registered
package page

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/history"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// freshFor is how long a loaded view is reused, so that many viewers cost no more than one.
	freshFor = time.Second
	// loadTimeout is below the minute for which YARN's proxy waits.
	loadTimeout = 30 * time.Second
	// headersTimeout and idleFor keep strangers from holding connections open.
	headersTimeout = 10 * time.Second
	idleFor        = time.Minute
)

// View is an application at one moment.
type View struct {
	State   *pb.State
	Samples []history.Sample
	// Status is its state or, once it has ended, its final status.
	Status  string
	EndedAt time.Time
	Waiting string
	// Diagnostics and Warnings may quote logs and name files, so they are for the owner alone.
	Diagnostics string
	Warnings    []string
}

// Source is where a page gets its content.
type Source struct {
	Load func(context.Context) (*View, error)
	// Logs is nil for a page that shows none.
	Logs LogReader
	// Links serves what is under [LinkPrefix].
	Links http.Handler
}

// Handler serves an application's page. It lets anyone in, so it belongs behind [ForProxy] or [ForOwner].
type Handler struct {
	Source
	feeds *feeds
	// listed is set if the list of runs is one level up.
	listed bool

	mu       sync.Mutex
	loadedAt time.Time
	state    []byte
	metrics  []byte
	err      error
}

// New returns a handler, which must be closed if it has logs.
func New(source Source) *Handler {
	return &Handler{Source: source, feeds: &feeds{read: source.Logs, open: map[LogChoice]*feed{}}}
}

// Close stops following logs.
func (h *Handler) Close() { h.feeds.close() }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, LinkPrefix+"/") {
		h.Links.ServeHTTP(w, r)
		return
	}
	setCommonHeaders(w)
	switch path := r.URL.Path; {
	case !allowOnlyReads(w, r):
	case path == "/" || path == "":
		applicationDocument().serve(w)
	case path == "/state.json":
		state, _, err := h.load(r.Context())
		reply(w, "application/json", state, err)
	case path == "/metrics":
		_, metrics, err := h.load(r.Context())
		reply(w, "text/plain; version=0.0.4; charset=utf-8", metrics, err)
	case strings.HasPrefix(path, "/logs") && h.Logs != nil:
		h.serveLogs(w, r)
	default:
		http.NotFound(w, r)
	}
}

func setCommonHeaders(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

// allowOnlyReads refuses a request that could change something, and reports whether it may go on.
func allowOnlyReads(w http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	w.Header().Set("Allow", "GET, HEAD")
	http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
	return false
}

func (h *Handler) load(ctx context.Context) (state, metrics []byte, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.loadedAt) < freshFor {
		return h.state, h.metrics, h.err
	}
	bounded, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	view, err := h.Load(bounded)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err() // not cached, since only this viewer has gone
	}
	h.loadedAt = time.Now()
	h.err = err
	if err == nil {
		content := describe(view, h.loadedAt)
		content.Logs = h.Logs != nil
		content.Listed = h.listed
		h.state, h.err = json.Marshal(content)
		h.metrics = content.metrics()
	}
	return h.state, h.metrics, h.err
}

func reply(w http.ResponseWriter, contentType string, body []byte, err error) {
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body) // the viewer has gone
}

func replyJSON(w http.ResponseWriter, value any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(value)
	}
	reply(w, "application/json", body, err)
}

// refuse answers in plain text, which the page shows as it is.
func refuse(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if errors.Is(err, fs.ErrNotExist) {
		status = http.StatusNotFound
	}
	http.Error(w, err.Error(), status)
}

// Serve answers on the listener until ctx ends, and closes it.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headersTimeout, IdleTimeout: idleFor, ErrorLog: discardLog(),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serving the web page: %w", err)
	}
	return nil
}
