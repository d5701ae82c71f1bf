package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

var bareSize = capacity.ToResource(spec.Resources{Memory: 32, VCores: 1})

func (b *bench) openCluster(options hadoop.Options) (*hadoop.Cluster, error) {
	settings, err := conf.LoadDir(b.cluster.ConfDir())
	if err != nil {
		return nil, err
	}
	options.User = testcluster.User
	return hadoop.Open(settings, options)
}

func (j job) bareLaunch(first string) *hadooppb.ContainerLaunchContext {
	return &hadooppb.ContainerLaunchContext{Command: []string{first + "date +%s%N >> " + j.stamps + "; exec sleep 1000"}}
}

// bareApplication starts one container with no files, which leaves its tokens beside the stamps, and calls then.
func (b *bench) bareApplication(ctx context.Context, then func(j job, started time.Time) (float64, error)) (float64, error) {
	cluster, err := b.openCluster(hadoop.Options{})
	if err != nil {
		return 0, err
	}
	defer cluster.Close()
	rm := cluster.ResourceManager()
	j := b.newJob()
	j.submittedAt = time.Now()
	fresh, err := rm.NewApplication(ctx)
	if err != nil {
		return 0, err
	}
	id := fresh.GetApplicationId()
	j.app = yarn.FormatApplicationID(id)
	if _, err := rm.Submit(ctx, &hadooppb.ApplicationSubmissionContext{
		ApplicationId: id, Queue: new("default"), Resource: bareSize, AmContainerSpec: j.bareLaunch("cp container_tokens " + j.stamps + ".tokens; "),
	}); err != nil {
		return 0, err
	}
	var result float64
	started, err := j.launch(ctx, 1)
	if err == nil {
		result, err = then(j, started)
	}
	return result, errors.Join(err, rm.Kill(ctx, id, ""), b.awaitQuiet(ctx, j.app))
}

// floor is the time that YARN alone takes to start one container with no files.
func (b *bench) floor(ctx context.Context, _ tool) (float64, error) {
	return b.bareApplication(ctx, func(j job, started time.Time) (float64, error) { return started.Sub(j.submittedAt).Seconds(), nil })
}

// scaleFloor is the time that the NodeManagers alone take to start as many as scaleUp does, once all have been granted.
func (b *bench) scaleFloor(ctx context.Context) (float64, error) {
	return b.bareApplication(ctx, func(j job, _ time.Time) (float64, error) {
		tokens, err := token.ReadFiles(j.stamps + ".tokens")
		if err != nil {
			return 0, err
		}
		cluster, err := b.openCluster(hadoop.Options{Credentials: tokens})
		if err != nil {
			return 0, err
		}
		defer cluster.Close()
		granted, err := obtain(ctx, cluster, scaleTo-1)
		if err != nil {
			return 0, err
		}
		byNode := map[string][]yarn.Launch{}
		for _, container := range granted {
			node := yarn.FormatNodeID(container.GetNodeId())
			byNode[node] = append(byNode[node], yarn.Launch{Container: container, Context: j.bareLaunch("")})
		}
		start := time.Now()
		var nodes errgroup.Group
		for _, launches := range byNode {
			nodes.Go(func() error {
				return errors.Join(cluster.NodeManagers().StartContainers(ctx, launches[0].Container.GetNodeId(), launches)...)
			})
		}
		if err := nodes.Wait(); err != nil {
			return 0, err
		}
		last, err := j.launch(ctx, scaleTo)
		return last.Sub(start).Seconds(), err
	})
}

// obtain acts as an application's master until it has been granted that many containers.
func obtain(ctx context.Context, cluster *hadoop.Cluster, count int) (granted []*hadooppb.Container, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	scheduler, err := cluster.Scheduler()
	if err != nil {
		return nil, err
	}
	if _, err := scheduler.Register(ctx, &hadooppb.RegisterApplicationMasterRequest{Host: new("localhost")}); err != nil {
		return nil, fmt.Errorf("registering: %w", err)
	}
	asks := []*hadooppb.ResourceRequest{{Priority: &hadooppb.Priority{}, ResourceName: new("*"), Capability: bareSize, NumContainers: new(int32(count))}}
	for ; len(granted) < count; time.Sleep(100 * time.Millisecond) {
		response, err := scheduler.Allocate(ctx, &hadooppb.AllocateRequest{Ask: asks})
		if err != nil {
			return nil, err
		}
		asks = nil
		granted = slices.Concat(granted, response.GetAllocatedContainers())
	}
	return granted, nil
}
