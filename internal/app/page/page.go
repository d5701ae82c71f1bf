// Package page is an application's web page, with its metrics. The master serves it to YARN's proxy, and a
// client on loopback. Every address in it is relative, so it works under any prefix:
//
//	/             the page: one document, which asks only for what follows
//	/state.json   what the page shows
//	/logs         new log lines, if there is a source of them; also /logs/earlier, /logs/search and /logs/download
//	/tasks.json   the grid of a service's tasks, and a page of them
//	/outputs.json a page of its outputs, if there is a source of them; /outputs/file and /outputs/all download them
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
	"time"

	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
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
	// Tasks returns every task, by service and index, or none if there are too many.
	Tasks func(context.Context) ([]tasks.Task, error)
	// Outputs lists the folders that a service has left, by index. It is nil for a page that shows none.
	Outputs func(ctx context.Context, service string) ([]OutputFolder, error)
	// Links serves what is under [LinkPrefix].
	Links http.Handler
}

// Handler serves an application's page. It lets anyone in, so it belongs behind [ForProxy] or [ForOwner].
type Handler struct {
	Source
	feeds *feeds
	// listed is set if the list of runs is one level up.
	listed bool

	shown cached[shown]
	// finalTasks is for an application that has ended, which must not be shown tasks from a moment before.
	tasks, finalTasks cached[[]tasks.Task]
}

// shown is a view in the forms in which it is sent.
type shown struct {
	content        *content
	state, metrics []byte
}

// New returns a handler, which must be closed if it has logs.
func New(source Source) *Handler {
	h := &Handler{Source: source, feeds: &feeds{read: source.Logs, open: map[LogChoice]*feed{}}}
	h.tasks.restFactor = tasksRestFactor
	h.finalTasks.restFactor = tasksRestFactor
	return h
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
		shown, err := h.load(r.Context())
		reply(w, "application/json", shown.state, err)
	case path == "/metrics":
		shown, err := h.load(r.Context())
		reply(w, "text/plain; version=0.0.4; charset=utf-8", shown.metrics, err)
	case strings.HasPrefix(path, "/logs") && h.Logs != nil:
		h.serveLogs(w, r)
	case path == "/tasks.json" && h.Tasks != nil:
		h.serveTasks(w, r)
	case strings.HasPrefix(path, "/outputs") && h.Outputs != nil:
		h.serveOutputs(w, r)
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

func (h *Handler) load(ctx context.Context) (shown, error) {
	return h.shown.get(ctx, func(ctx context.Context) (shown, error) {
		view, err := h.Load(ctx)
		if err != nil {
			return shown{}, err
		}
		content := describe(view, time.Now())
		content.Logs = h.Logs != nil
		content.Listed = h.listed
		for _, s := range content.Services {
			s.Outputs = s.Outputs && h.Outputs != nil
		}
		state, err := json.Marshal(content)
		return shown{content, state, content.metrics()}, err
	})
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
