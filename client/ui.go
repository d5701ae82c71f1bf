package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/logread"
	"github.com/yarnctl/yarnctl/internal/app/appkey"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

// SetLink puts a link to a web page, such as a dashboard that a script serves, on the application's page. The
// master passes requests on to it, so the viewer need not reach its node. It replaces a link of the same name.
func (a *Application) SetLink(ctx context.Context, name, url string) error {
	if err := a.Ambiguity(); err != nil {
		return err
	}
	link := &pb.Link{Route: page.Route(name), Name: name, Target: url}
	if err := page.CheckLink(link); err != nil {
		return errkind.Mark(ErrInvalid, err)
	}
	request := &pb.SetLinkRequest{Link: link}
	return a.callDirect(ctx, request, idempotent, func(ctx context.Context, conn *connect.Client) error {
		_, err := yarnctlpbconnect.NewPageServiceClient(conn).SetLink(ctx, request)
		return err
	})
}

// RemoveLink takes a link off the application's page. It fails with [ErrNotFound] if there is none of that name.
func (a *Application) RemoveLink(ctx context.Context, name string) error {
	if err := a.Ambiguity(); err != nil {
		return err
	}
	request := &pb.RemoveLinkRequest{Route: page.Route(name)}
	return a.callDirect(ctx, request, atMostOnce, func(ctx context.Context, conn *connect.Client) error {
		_, err := yarnctlpbconnect.NewPageServiceClient(conn).RemoveLink(ctx, request)
		return err
	})
}

// ServeUI serves the application's page, with its logs, on a port of this machine's loopback; 0 is any free one.
// It calls ready with the page's URL, and returns when ctx ends. Whoever has that URL can read the logs. It works
// before, while and after the application runs.
func (a *Application) ServeUI(ctx context.Context, port int, ready func(url string)) error {
	u := &ui{app: a}
	if _, err := u.load(ctx); err != nil {
		return err
	}
	handler := page.New(u.source())
	defer handler.Close()
	return serveOnLoopback(ctx, port, handler, ready)
}

func serveOnLoopback(ctx context.Context, port int, handler http.Handler, ready func(url string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return errkind.Errorf(ErrInvalid, "%w; choose another port, or none for any that is free", err)
	}
	token := rand.Text()
	ready(fmt.Sprintf("http://%s/%s/", listener.Addr(), token))
	if err := page.Serve(ctx, listener, page.ForOwner(token, handler)); err != nil {
		return err
	}
	return ctx.Err()
}

// ui is the source of the page that ServeUI serves.
type ui struct {
	app *Application
	// final is the view once the application has ended. The page makes one call of load at a time.
	final *page.View
}

func (u *ui) source() page.Source {
	return page.Source{Load: u.load, Logs: u.logs, Tasks: u.tasks, Outputs: u.outputs, Links: http.HandlerFunc(u.relay)}
}

func (u *ui) load(ctx context.Context) (*page.View, error) {
	if u.final != nil {
		return u.final, nil
	}
	o, err := u.app.observeUsage(ctx)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	state, err := o.knownState()
	if err != nil {
		return nil, err
	}
	status := o.status(time.Now())
	view := &page.View{State: state, Status: string(o.State), Waiting: status.WaitingReason, Warnings: status.Warnings}
	if !o.State.Ended() {
		view.Samples = history.Usage().Of(state)
		return view, nil
	}
	view.Status = string(o.FinalStatus)
	view.EndedAt = o.EndedAt
	view.Diagnostics = status.Diagnostics
	dir, err := u.app.platform.dir(o.report)
	if err == nil {
		view.Samples, err = history.Usage().Read(ctx, dir, state)
	}
	if err != nil {
		view.Warnings = append(view.Warnings, "its usage cannot be read: "+err.Error())
	} else {
		u.final = view
	}
	return view, nil
}

func (u *ui) logs(ctx context.Context, query page.LogQuery, yield func(page.Line) bool) error {
	follow := query.CaughtUp != nil
	wanted := LogOptions{Target: query.Target, Follow: follow, Drafts: follow, LastFrames: !query.Exact}
	if query.Tail > 0 {
		wanted.Tail = &query.Tail
	}
	options, err := wanted.parse()
	if err != nil {
		return err
	}
	options.Before = query.Before
	options.CaughtUp = query.CaughtUp
	access := u.app.logAccess()
	access.Notify = func(string, ...any) {} // the page says the same from the state
	read := logread.Lines
	if query.OfTask {
		read = u.app.taskLogReader(query.Task)
	}
	err = read(ctx, access, options, func(line *logread.Line) bool {
		name := line.Label.Instance
		if query.OfTask {
			name = query.Name() // its tries are one log
		}
		return yield(page.Line{
			Instance: name, Text: cmp.Or(line.Missing, line.Text), Offset: line.Offset, End: line.End,
			Millis: line.Millis, Note: line.Missing != "", Draft: line.Draft, Unterminated: line.Unterminated,
		})
	})
	return forPage(kinds.Classify(err))
}

// relay passes a request for a registered page on to the master, by HTTP/1.1 so that it can become a WebSocket.
func (u *ui) relay(w http.ResponseWriter, r *http.Request) {
	const unreachable = "The application's master does not answer, so its pages are out of reach."
	// The page polls for the state, which keeps the endpoint up to date when the master is replaced.
	endpoint := u.app.endpoint()
	config, err := appkey.TLS(endpoint.key())
	if err != nil || endpoint.Address == "" {
		http.Error(w, unreachable, http.StatusBadGateway)
		return
	}
	transport := &http.Transport{
		TLSClientConfig: config, DialContext: u.app.proxy().Within(answerTimeout), TLSHandshakeTimeout: answerTimeout,
		DisableKeepAlives: true, DisableCompression: true,
	}
	to := &url.URL{Scheme: "https", Host: endpoint.Address, Path: r.URL.Path, RawQuery: r.URL.RawQuery}
	page.Relay(to, transport, unreachable).ServeHTTP(w, r)
}
