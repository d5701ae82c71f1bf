// Package submit takes a spec to YARN, in two steps:
//
//	checked, err := submit.Check(ctx, request) // changes nothing; all that a plan does
//	...
//	defer checked.Close()
//	...                                        // stop here if checked.Findings has problems
//	id, err := checked.Send(ctx, hooks)
//
// It does the talking, with as much of it in parallel as can be. The rules about files are package ship's, and those
// about the cluster are package plan's.
package submit

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/plan"
	"github.com/yarnctl/yarnctl/client/internal/queues"
	"github.com/yarnctl/yarnctl/client/internal/ship"
	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/files/cache"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Request is a resolved spec, and who submits it and how.
type Request struct {
	Spec *spec.Spec
	// Cluster acts as User, who will own the application. Impersonated is set if that is not who is logged in.
	Cluster      *hadoop.Cluster
	User         string
	Impersonated bool
	// Runtimes, Keytab and RenewTokens are the client's options of those names.
	Runtimes    []string
	Keytab      string
	RenewTokens bool

	Inputs Inputs
	// WillSend is set unless only a plan is wanted.
	WillSend bool
	Memo     cache.Memo
	Reporter ship.Reporter
}

// Checked is a submission that has been through every check, and has not yet changed anything.
type Checked struct {
	Plan  plan.Plan
	Files ship.Files
	// Root has no FS if the spec's staging_dir could not be opened.
	Root staging.Root
	// Key is what the master and its clients know each other by.
	Key *pb.Key
	// Findings are sorted.
	Findings findings.List

	inputs    gathered
	cluster   *hadoop.Cluster
	id        *hadooppb.ApplicationId
	queues    queues.List
	shipping  ship.Env
	tokenURIs []string
	renewal   *pb.Renewal // nil unless the master is to fetch new tokens
}

// Close removes the temporary files.
func (c *Checked) Close() { c.shipping.Scratch.Remove() }

// Check makes every check of a submission. What is wrong with the spec is in the result's findings; the error is for
// a cluster that could not be asked.
func Check(ctx context.Context, r Request) (_ *Checked, err error) {
	inputs, found := gather(r.Spec, r.Inputs)
	r.Spec = inputs.spec
	shipping := ship.Env{Cluster: r.Cluster, Memo: r.Memo, Scratch: new(ship.Scratch), Reporter: r.Reporter, PackLate: r.WillSend}
	defer func() {
		if err != nil {
			shipping.Scratch.Remove()
		}
	}()
	var rootURI string
	root, err := staging.Open(r.Cluster, r.Spec.StagingDir, r.User)
	if err != nil {
		found.Refuse("staging_dir", err.Error(), staging.OpenAdvice(r.User))
	} else {
		rootURI = root.Location.String()
		shipping.Cache = ship.HDFSCache(root.Location, root.Cache())
	}

	// Storage is checked while the ResourceManager is asked. The ResourceManager's error wins, so that a cluster that
	// is down always gives the same message.
	storageCtx, cancelStorage := context.WithCancel(ctx)
	defer cancelStorage()
	var stored storage
	var background errgroup.Group
	background.Go(func() (err error) {
		stored, err = checkStorage(storageCtx, r, root, shipping)
		return err
	})
	background.Go(func() error {
		inputs.findCommits(storageCtx)
		return nil
	})
	id, facts, err := askResourceManager(ctx, r.Cluster, r.Spec)
	if err != nil {
		cancelStorage()
		_ = background.Wait() // only so that nothing writes to the scratch folder any more
		return nil, err
	}
	if err := background.Wait(); err != nil {
		return nil, err
	}

	key, keyFindings, err := applicationKey(r.Spec.Master.Security, func(uri string) ([]byte, error) { return readFromHDFS(ctx, r.Cluster, uri) })
	if err != nil {
		return nil, err
	}
	uris := tokenURIs(r, root, stored)
	renewal, err := prepareRenewal(ctx, r, uris)
	if err != nil {
		return nil, err
	}

	facts.StagingRoot = rootURI
	facts.Now = time.Now()
	facts.HeldTokensEndAt = r.Cluster.Credentials().MaxDate()
	facts.RenewTokens = r.RenewTokens
	facts.HasKeytab = renewal != nil
	planned, planFindings := plan.Check(r.Spec, facts)

	inputs.Reused = stored.reused
	found.Add(stored.found, keyFindings, planFindings, checkCPUs(ctx, r.Cluster, stored, facts.Nodes))
	return &Checked{
		Plan: planned, Files: stored.files, Root: root, Key: key, Findings: found.Sorted(),
		inputs: inputs, cluster: r.Cluster, id: id, queues: facts.Queues, shipping: shipping, tokenURIs: uris, renewal: renewal,
	}, nil
}

// askResourceManager returns a new application's id, and the facts that the ResourceManager has. It takes two round
// trips, and a third to the web port if the spec needs that.
func askResourceManager(ctx context.Context, cluster *hadoop.Cluster, s *spec.Spec) (*hadooppb.ApplicationId, plan.Facts, error) {
	rm := cluster.ResourceManager()
	// The first call is made alone, so that a failed login or a dead ResourceManager is met only once.
	fresh, err := rm.NewApplication(ctx)
	if err != nil {
		return nil, plan.Facts{}, err
	}
	facts := plan.Facts{Settings: cluster.Config(), MaxContainer: capacity.FromResource(fresh.GetMaximumCapability())}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		facts.Queues, err = queues.Fetch(groupCtx, cluster)
		return err
	})
	group.Go(func() (err error) {
		facts.Nodes, err = rm.Nodes(groupCtx, hadooppb.NodeState_NS_RUNNING)
		return err
	})
	group.Go(func() error {
		labels, err := rm.NodeLabels(groupCtx)
		facts.SharedLabels = capacity.SharedLabels(labels)
		for _, label := range labels {
			facts.NodeLabels = append(facts.NodeLabels, label.GetName())
		}
		return err
	})
	group.Go(func() error {
		types, err := rm.ResourceTypes(groupCtx)
		for _, t := range types {
			facts.ResourceTypes = append(facts.ResourceTypes, t.GetName())
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, plan.Facts{}, err
	}
	if plan.NeedsLimits(s, facts) {
		facts.Limits = queues.FetchLimits(ctx, cluster)
	}
	return fresh.GetApplicationId(), facts, ctx.Err()
}

// storage is the result of [checkStorage].
type storage struct {
	files    ship.Files
	projects ship.Projects
	binaries []ship.Use
	// outputURIs are the outputs' folders on HDFS.
	outputURIs []string
	// reused is that of the request's inputs, as the files are now.
	reused map[string]*pb.Files
	found  findings.List
}

// checkStorage checks the staging root, the files and the outputs, all at once.
func checkStorage(ctx context.Context, r Request, root staging.Root, shipping ship.Env) (storage, error) {
	var result storage
	var ofRoot, ofBinaries, ofFiles, ofReused, ofOutputs findings.List
	var group errgroup.Group
	if root.FS != nil {
		group.Go(func() (err error) {
			ofRoot, err = root.Check(ctx)
			return err
		})
	}
	group.Go(func() (err error) {
		var uses []ship.Use
		uses, ofBinaries = ship.BinaryUses(r.Runtimes)
		services := r.Inputs.toShip(servicesOf(r.Spec))
		result.projects = ship.FindProjects(ctx, shipping, services)
		result.files, ofFiles, err = ship.Resolve(ctx, shipping, slices.Concat(uses, result.projects.Uses, ship.UsesOf(services)))
		result.binaries = uses
		return err
	})
	group.Go(func() (err error) {
		result.outputURIs, ofOutputs, err = checkOutputs(ctx, r)
		return err
	})
	group.Go(func() (err error) {
		result.reused, ofReused, err = checkReused(ctx, r.Cluster, r.Inputs.Reused)
		return err
	})
	err := group.Wait()
	result.found.Add(ofRoot, ofBinaries, result.projects.Findings, ofFiles, ofReused, ofOutputs)
	return result, err
}

// servicesOf lists all that have files. On a cluster the master's container gets its own even if it runs no script.
func servicesOf(s *spec.Spec) map[string]spec.Service {
	services := map[string]spec.Service{spec.MasterService: {Files: s.Master.Files, Workdir: spec.None, Python: spec.None}}
	maps.Copy(services, appstate.Services(s))
	return services
}
