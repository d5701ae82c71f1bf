package submit

import (
	"context"
	"errors"
	"maps"
	"math"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/plan"
	"github.com/yarnctl/yarnctl/client/internal/ship"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/container/launch"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// ApplicationType is how YARN's reports tell our applications from others.
	ApplicationType = "yarnctl"

	// StartTimeout bounds the last step, from writing the manifest to YARN's answer. The caller cannot cancel that
	// step, because it must learn the id of whatever it has started.
	StartTimeout = time.Minute
	// rollbackTimeout comes on top of it, since a start that ran out of time is the likeliest to have reached YARN.
	rollbackTimeout = 10 * time.Second

	// lifetimeSlack is how long after the spec's timeout and grace periods YARN ends an application whose master has not.
	lifetimeSlack = time.Minute
	// masterFailureWindow is how long a lost master counts against the limit on attempts, so that occasional losses
	// do not add up over a run of weeks.
	masterFailureWindow = time.Hour
)

// Hooks are the parts of sending that belong to the client.
type Hooks struct {
	// CleanUp removes what earlier applications have left. It runs beside the uploads, and must bound its own time.
	CleanUp func(ctx context.Context)
	// Stage writes the manifest, and whatever else a master starts from.
	Stage func(ctx context.Context, dir appdir.Dir, manifest *pb.Manifest, params *pb.Parameters) error
}

// Send uploads the files, fetches tokens, and has YARN start the master. It returns the application's id. If YARN
// refuses, the error is a [*findings.RefusedError].
func (c *Checked) Send(ctx context.Context, hooks Hooks) (string, error) {
	var stored ship.Stored
	var tokens *token.Credentials
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		stored, err = ship.Upload(groupCtx, c.shipping, c.Files)
		return err
	})
	group.Go(func() (err error) {
		tokens, err = c.fetchTokens(groupCtx)
		return err
	})
	group.Go(func() error {
		hooks.CleanUp(groupCtx)
		return nil
	})
	if err := group.Wait(); err != nil {
		return "", err
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), StartTimeout)
	defer cancel()
	for {
		id, err := c.startOrRollBack(ctx, hooks, stored, tokens)
		unrenewable, ok := errors.AsType[*unrenewableError](err)
		if !ok {
			return id, err
		}
		// Each round leaves one token fewer that names a renewer.
		if c.doWithoutRenewal(ctx, tokens, unrenewable.token) != nil {
			return "", c.refusedByYARN(unrenewable.Error())
		}
	}
}

func (c *Checked) startOrRollBack(ctx context.Context, hooks Hooks, stored ship.Stored, tokens *token.Credentials) (string, error) {
	dir := c.Root.Dir(yarn.FormatApplicationID(c.id))
	if err := c.start(ctx, hooks, dir, stored, tokens); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
		// Without its manifest an application cannot start, even if YARN did take it after all.
		for _, folder := range []string{dir.Staging(), dir.History(), dir.Outputs()} {
			_ = dir.FS.RemoveAll(ctx, folder)
		}
		return "", err
	}
	return dir.ID, nil
}

// start writes the manifest, and submits the master's container.
func (c *Checked) start(ctx context.Context, hooks Hooks, dir appdir.Dir, stored ship.Stored, tokens *token.Credentials) error {
	ends := c.endsOf(ctx, tokens)
	manifest, err := c.manifest(stored, ends)
	if err != nil {
		return err
	}
	if err := hooks.Stage(ctx, dir, manifest, c.inputs.params); err != nil {
		return err
	}
	if err := stored.RecordUse(ctx, c.shipping); err != nil {
		return err
	}
	settings := c.bootstrap(dir.ID)
	settings.AggregationEndsAt = ends.aggregation
	settings.TokensRenewed = c.renewal != nil
	credentials, err := bootstrap.Attach(tokens, settings)
	if err != nil {
		return err
	}
	submission := submissionOf(c.Plan)
	submission.ApplicationId = c.id
	submission.CancelTokensWhenComplete = new(!hasBorrowedTokens(c.cluster))
	submission.AmContainerSpec = launch.Context(manifest, c.Plan.Spec.ACLs, spec.MasterService, credentials)

	report, err := c.cluster.ResourceManager().Submit(ctx, submission)
	if remote, ok := errors.AsType[*ipc.RemoteError](err); ok && !kinds.IsDenial(remote) {
		return c.refusedByYARN(remote.Message)
	} else if err != nil {
		return err
	}
	// If it has failed with no attempt made, then YARN refused it after the call had returned.
	if report.GetYarnApplicationState() == hadooppb.YarnApplicationState_FAILED && report.GetCurrentApplicationAttemptId().GetAttemptId() < 1 {
		if t := unrenewableIn(report.GetDiagnostics(), tokens); t != nil {
			return &unrenewableError{token: t, diagnostics: report.GetDiagnostics()}
		}
		return c.refusedByYARN(report.GetDiagnostics())
	}
	return nil
}

func (c *Checked) refusedByYARN(reason string) error {
	problem := spec.Problem{Message: "YARN refused the application: " + verdict.OfReport(false, reason).GetMessage()}
	if strings.Contains(strings.ToLower(reason), "queue") {
		problem.Field = "queue"
		problem.Suggestion = "the queues are " + c.queues.LeafNames()
	}
	return &findings.RefusedError{Problems: []spec.Problem{problem}}
}

// manifest returns what the master reads from the staging directory.
func (c *Checked) manifest(stored ship.Stored, ends tokenEnds) (*pb.Manifest, error) {
	manifest, err := c.inputs.manifest(c.Plan.Spec, c.Key)
	if err != nil {
		return nil, err
	}
	settings := c.cluster.Config()
	instances := 0
	for _, service := range c.Plan.Services {
		instances += service.Instances
	}
	stored.AddTo(manifest, instances)
	manifest.MaxAttempts = int32(c.Plan.Attempts)
	manifest.RuntimeEnv = c.Plan.RuntimeEnv
	manifest.ResourceManagers = ManagerAddresses(settings)
	// Whether virtual memory is checked is each node's own setting, which the client's files need not show.
	manifest.LaunchEnv = map[string]string{bootstrap.EnvTrimMemory: "1"}
	manifest.TokensEndAt = ends.access
	return manifest, nil
}

// Preview returns the manifest that an update would have. The check must not have been for sending.
func (c *Checked) Preview() (*pb.Manifest, error) { return c.updateManifest(ship.Stored(c.Files)) }

// SendUpdate uploads the files, and stages the manifest of an update.
func (c *Checked) SendUpdate(ctx context.Context, dir appdir.Dir, id string) error {
	stored, err := ship.Upload(ctx, c.shipping, c.Files)
	if err != nil {
		return err
	}
	manifest, err := c.updateManifest(stored)
	if err == nil {
		err = dir.WriteUpdate(ctx, id, manifest)
	}
	if err != nil {
		return err
	}
	return stored.RecordUse(ctx, c.shipping)
}

// updateManifest has no file's content in it, since a master keeps the manifest of every update.
func (c *Checked) updateManifest(stored ship.Stored) (*pb.Manifest, error) {
	manifest, err := c.inputs.manifest(c.Plan.Spec, nil)
	if err == nil {
		stored.AddTo(manifest, math.MaxInt32)
		manifest.RuntimeEnv = c.Plan.RuntimeEnv
	}
	return manifest, err
}

// ManagerAddresses lists the ResourceManagers. A manifest holds them, to tell apart clusters that share one HDFS.
func ManagerAddresses(settings *conf.Config) []string {
	managers, _ := settings.ResourceManagers() // the cluster was opened with them
	addresses := make([]string, len(managers))
	for i, manager := range managers {
		addresses[i] = manager.Address
	}
	return addresses
}

// bootstrap returns what the master needs before it can read the manifest. It travels beside the tokens,
// as secret as they are, and so may hold the keys for S3.
func (c *Checked) bootstrap(id string) *pb.Bootstrap {
	settings := c.cluster.Config()
	portable := settings.Portable()
	var buckets []conf.Location
	if !c.cluster.Impersonates() { // the keys are the submitter's, and the other user's script could read them
		buckets = outputsOnS3(settings, c.Plan.Spec)
	}
	maps.Copy(portable, settings.PortableS3(buckets))
	firstPort, lastPort := c.Plan.Spec.Network.Ports()
	return &pb.Bootstrap{
		FirstPort: int32(firstPort), LastPort: int32(lastPort),
		AppId: id, User: c.Root.Owner, Root: c.Root.Location.String(), Key: c.Key, Hadoop: portable, Renewal: c.renewal,
		OrphanTimeoutMs: 2 * settings.Int("yarn.am.liveness-monitor.expiry-interval-ms"),
	}
}

// submissionOf returns the part of YARN's request that follows from the plan.
func submissionOf(p plan.Plan) *hadooppb.ApplicationSubmissionContext {
	s := p.Spec
	submission := &hadooppb.ApplicationSubmissionContext{
		ApplicationName: &s.Name, ApplicationType: new(ApplicationType), ApplicationTags: p.Tags,
		Queue:          &p.Queue,
		Resource:       capacity.ToResource(s.Master.Resources),
		MaxAppAttempts: new(int32(p.AskedAttempts)), KeepContainersAcrossApplicationAttempts: new(true),
	}
	if s.MaxAttempts == 0 {
		submission.AttemptFailuresValidityInterval = new(masterFailureWindow.Milliseconds())
	}
	if s.Priority != nil { // a queue's default applies only if none is sent
		submission.Priority = &hadooppb.Priority{Priority: new(int32(*s.Priority))}
	}
	if s.NodeLabel != "" {
		submission.NodeLabelExpression = &s.NodeLabel
	}
	if s.Timeout > 0 {
		var grace spec.Duration
		for _, service := range s.Services {
			grace = max(grace, *service.Stop.Grace)
		}
		submission.ApplicationTimeouts = []*hadooppb.ApplicationTimeoutMap{{
			ApplicationTimeoutType: hadooppb.ApplicationTimeoutType_APP_TIMEOUT_LIFETIME.Enum(),
			Timeout:                new(int64(time.Duration(s.Timeout).Seconds() + time.Duration(grace).Seconds() + lifetimeSlack.Seconds())),
		}}
	}
	return submission
}
