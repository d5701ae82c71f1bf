package am

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// maxPageTasks is how many tasks the master lists for its page. More would not fit in its memory.
const maxPageTasks = 50_000

// webPort is the plain HTTP port of the application's page.
type webPort struct {
	net.Listener
	// gate lets in only those who may see the page.
	gate func(http.Handler) http.Handler
}

// openProxiedPage opens a port for YARN's proxy, and returns its URL. The application can do without a page, so
// that is empty if there is no port to be had.
func (a *attempt) openProxiedPage(ctx context.Context, cluster *hadoop.Cluster) (trackingURL string) {
	listener, err := a.listen(ctx, "")
	if err != nil {
		a.log.Warn("there will be no web page in YARN", "error", err)
		return ""
	}
	a.pageAddresses = proxyAddresses(cluster.Config(), a.dir.ID)
	// YARN shows the URL that we register only to those whom its ACLs admit.
	token := rand.Text()
	a.web = &webPort{listener, func(next http.Handler) http.Handler {
		guests := &guestPolicy{aclsEnabled: cluster.ACLsEnabled, log: a.log.Logger}
		proxy := page.Proxy{Addresses: a.pageAddresses, Token: token, Users: []string{a.container.GetUser()}, CheckGuests: guests.check}
		if a.spec.ACLs.Enable {
			proxy.Users = append(proxy.Users, a.spec.ACLs.UIUsers...)
			proxy.CheckGuests = func(context.Context) error { return errNotNamed }
		}
		return page.ForProxy(proxy, next)
	}}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return "http://" + net.JoinHostPort(a.container.Host, port) + "/" + token + "/"
}

// proxyAddresses returns the page's address on YARN's own proxy, if there is one, or else on each ResourceManager.
func proxyAddresses(settings *conf.Config, id string) (addresses []string) {
	hosts := settings.List("yarn.web-proxy.address")
	if len(hosts) == 0 {
		managers, _ := settings.ResourceManagers() // the cluster was opened with them
		for _, manager := range managers {
			hosts = append(hosts, manager.WebAddress)
		}
	}
	for _, host := range hosts {
		addresses = append(addresses, fmt.Sprintf("%s://%s/proxy/%s/", settings.WebScheme(), host, id))
	}
	return addresses
}

// openLocalPage stands in for the proxy in a local run, for programs that ask the master where their pages are.
func (a *attempt) openLocalPage(ctx context.Context) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		a.log.Warn("there will be no web page", "error", err)
		return
	}
	token := rand.Text()
	a.pageAddresses = []string{fmt.Sprintf("http://%s/%s/", listener.Addr(), token)}
	a.web = &webPort{listener, func(next http.Handler) http.Handler { return page.ForOwner(token, next) }}
}

// servePage answers on the page's port, if there is one, until ctx ends.
func (a *attempt) servePage(ctx context.Context, links http.Handler) {
	if a.web == nil {
		return
	}
	load := func(ctx context.Context) (*page.View, error) {
		if err := a.loop.AwaitRevision(ctx, 0); err != nil {
			return nil, err
		}
		state, now := a.loop.Shown(0).GetState(), time.Now()
		state.Usage = a.keeper.Usage()
		shown := &page.View{State: state, Samples: history.Usage().Of(state), Status: "RUNNING"}
		shown.Waiting = appstate.Describe(appstate.Waits(state, now), now)
		return shown, nil
	}
	if err := page.Serve(ctx, a.web, a.web.gate(page.New(page.Source{Load: load, Tasks: a.tasksForPage, Links: links}))); err != nil {
		a.log.Warn("the web page has stopped", "error", err)
	}
}

// tasksForPage leaves out the parameters, which are a script's variables, and any message that could quote a log.
func (a *attempt) tasksForPage(context.Context) ([]tasks.Task, error) {
	state := a.loop.Since(0).GetState()
	if tasks.Count(state) > maxPageTasks {
		return nil, nil
	}
	all, err := tasks.List(state, a.manifest.GetEarlier())
	for n, task := range all {
		all[n].Message = ""
		if task.ExitCode != nil && *task.ExitCode != 0 {
			all[n].Message = fmt.Sprint("exit code ", *task.ExitCode)
		}
	}
	return all, err
}
