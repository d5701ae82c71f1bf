package am

import (
	"context"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/am/internal/backend/local"
	yarnbackend "github.com/yarnctl/yarnctl/am/internal/backend/yarn"
	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

type yarnPlatform struct {
	cluster *hadoop.Cluster
	host    string
	session *yarnbackend.Session
	appID   *hadooppb.ApplicationId
	// containers is the back end of that attempt.
	containers *yarnbackend.Backend
	attempt    int
	// authority is that of the staging root.
	authority string
	// renewer is set while there are fetched tokens to cancel.
	renewer *renewer
	logs    *logKeeper
	// trackingURL is where YARN's proxy fetches the page.
	trackingURL string
}

func openYARN(ctx context.Context, a *attempt) error {
	id, err := yarn.ParseContainerID(a.container.ID)
	if err != nil {
		return err
	}
	// Every call is bounded by its own context, so Patience only has to outlast them.
	cluster, err := a.container.OpenCluster(hadoop.Options{Patience: startTimeout, Logger: a.log.Logger})
	if err != nil {
		return err
	}
	root, err := cluster.Config().Resolve(a.container.GetRoot())
	if err != nil {
		return err
	}
	fsys, err := cluster.FileSystem(root.Authority)
	if err != nil {
		return err
	}
	host := a.container.Host
	p := &yarnPlatform{cluster: cluster, host: host, appID: id.GetAppAttemptId().GetApplicationId(), authority: root.Authority}
	a.platform = p
	a.number = int(id.GetAppAttemptId().GetAttemptId())
	a.dir = appdir.Dir{FS: appdir.HDFS(fsys), Root: root.Path, ID: a.container.GetAppId(), Owner: a.container.GetUser()}
	a.own = &pb.Container{
		Id:   a.container.ID,
		Node: net.JoinHostPort(host, os.Getenv("NM_PORT")), NodeHttpAddress: net.JoinHostPort(host, os.Getenv("NM_HTTP_PORT")),
	}
	if !cluster.Config().Kerberos() {
		// Containers run as YARN's own Unix user there, so Hadoop's clients in them must be told whose they are.
		a.scriptEnv = map[string]string{"HADOOP_USER_NAME": a.container.GetUser()}
	}
	// On every interface, since a node's name need not resolve to the same address on it as elsewhere.
	a.listener, err = a.listen(ctx, "")
	if err == nil {
		p.trackingURL = a.openProxiedPage(ctx, cluster)
	}
	return err
}

func (p *yarnPlatform) register(ctx context.Context, port int) error {
	scheduler, err := p.cluster.Scheduler()
	if err == nil {
		p.session, err = yarnbackend.Register(ctx, scheduler, p.host, port, p.trackingURL)
	}
	return err
}

func (p *yarnPlatform) backend(a *attempt) (backend, error) {
	credentials, err := a.agentCredentials(false)
	if err != nil {
		return nil, err
	}
	containers := yarnbackend.New(yarnbackend.Config{
		Cluster: p.cluster, Session: p.session, AppID: p.appID, Spec: a.spec,
		Emit: a.loop.Emit, Progress: a.loop.Progress, Log: a.log.Logger,
		Expiry: time.Duration(p.cluster.Config().Int("yarn.am.liveness-monitor.expiry-interval-ms")) * time.Millisecond,
	}, credentials)
	p.containers = containers
	p.attempt = a.number
	keeper := a.keepLogs(containers)
	p.logs = keeper
	var cluster backend = keeper
	if renewal := a.container.GetRenewal(); renewal != nil {
		p.renewer = &renewer{
			backend: keeper, renewal: renewal, settings: p.cluster.Config(), dir: a.dir, authority: p.authority, log: a.log.Logger,
			submittedEndAt: credentials.MaxDate(), unrenewed: credentials.Unrenewed().Tokens(),
			// What earlier masters launched, and where, is not known.
			nodes: map[string]bool{a.own.GetNode(): true}, lastNewNodeAt: time.Now(),
			share: func(fresh *token.Credentials) {
				p.cluster.AddCredentials(fresh)
				a.hub.ShareTokens(fresh.Marshal())
				keeper.copier.Wake()
			},
			launchWith: func(fresh *token.Credentials) {
				credentials.Merge(fresh)
				containers.SetCredentials(credentials)
			},
		}
		cluster = p.renewer
	}
	if a.spec.Master.Script == "" {
		return cluster, nil
	}
	return splitBackend{cluster: cluster, script: local.New(local.OwnContainer{Container: a.own}, a.loop.Emit), own: a.own.GetId()}, a.shareCredentials()
}

func (p *yarnPlatform) newestAttempt(ctx context.Context) (int, error) {
	if p.containers.IsHeard() {
		return p.attempt, nil
	}
	report, err := p.cluster.ResourceManager().Report(ctx, p.appID)
	return int(report.GetCurrentApplicationAttemptId().GetAttemptId()), err
}

func (p *yarnPlatform) finish(ctx context.Context, outcome *pb.Outcome) error {
	if p.logs != nil {
		p.logs.finish(ctx, true)
		p.logs = nil
	}
	if p.renewer != nil {
		p.renewer.cancelTokens(ctx)
		p.renewer = nil
	}
	return p.session.Finish(ctx, outcome)
}

func (p *yarnPlatform) close() {
	defer p.cluster.Close()
	// The attempt's own context has ended by now.
	ctx := context.Background()
	if p.renewer != nil && wasKilled(ctx, p.cluster.ResourceManager(), p.appID) {
		p.renewer.cancelTokens(ctx) // there is no time for the logs too
	} else if p.logs != nil {
		p.logs.finish(ctx, false)
	}
}

// splitBackend runs the master's script beside the master, and everything else on the cluster.
type splitBackend struct {
	cluster, script backend
	own             string
}

func (w splitBackend) Perform(action supervisor.Action) {
	var forScript bool
	switch a := action.(type) {
	case supervisor.Ask:
		forScript = a.Service == spec.MasterService
	case supervisor.Launch:
		forScript = a.Service == spec.MasterService
	case supervisor.Release:
		forScript = a.Container == w.own
	case supervisor.Probe:
		forScript = a.Container.GetId() == w.own
	}
	if forScript {
		w.script.Perform(action)
	} else {
		w.cluster.Perform(action)
	}
}

func (w splitBackend) Run(ctx context.Context) error {
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return w.cluster.Run(ctx) })
	both.Go(func() error { return w.script.Run(ctx) })
	return both.Wait()
}
