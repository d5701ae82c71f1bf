package client

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/client/internal/tags"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	yarnPrefix      = "application_"
	applicationType = submit.ApplicationType
)

// onYARN is the platform of a real cluster, as one user sees it.
type onYARN struct {
	client  *Client
	cluster *hadoop.Cluster
	// stagingDir is where to look for what the ResourceManager has forgotten.
	stagingDir string
}

func (c *Client) yarn() (*onYARN, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cluster == nil {
		cluster, err := c.openCluster()
		if err != nil {
			return nil, err
		}
		c.cluster = &onYARN{client: c, cluster: cluster, stagingDir: c.options.StagingDir}
	}
	return c.cluster, nil
}

func (c *Client) openCluster() (*hadoop.Cluster, error) {
	settings, err := c.settings()
	if err != nil {
		return nil, err
	}
	proxy, _, err := c.chooseProxy(settings)
	if err != nil {
		return nil, err
	}
	options := hadoop.Options{Keytab: c.options.Keytab, Principal: c.options.Principal, Proxy: proxy, Logger: c.options.Logger}
	if c.usesContainerLogin() {
		return c.inside.OpenCluster(options)
	}
	cluster, err := hadoop.Open(settings, options)
	if err != nil {
		return nil, errkind.Mark(ErrUnreachable, err)
	}
	return cluster, nil
}

func (y *onYARN) user(ctx context.Context) (string, error) { return y.cluster.User(ctx) }

// as returns the cluster as the given user sees it, and that user's name. An empty name is our own.
func (y *onYARN) as(ctx context.Context, user string) (*onYARN, string, error) {
	self, err := y.user(ctx)
	if err != nil || user == "" || user == self {
		return y, self, err
	}
	other := &onYARN{client: y.client, cluster: y.cluster.As(user), stagingDir: y.stagingDir}
	user, err = other.user(ctx) // without its realm
	if err != nil || user == self {
		return y, self, err
	}
	return other, user, nil
}

func (y *onYARN) owner(ctx context.Context, r *report) platform {
	if other, _, err := y.as(ctx, r.User); err == nil && other != y {
		if _, err := other.report(ctx, r.ID); err == nil {
			return other
		}
	}
	return y
}

func (y *onYARN) report(ctx context.Context, id string) (*report, error) {
	parsed, err := yarn.ParseApplicationID(id)
	if err != nil {
		return nil, errkind.Mark(ErrNotFound, err)
	}
	found, err := y.cluster.ResourceManager().Report(ctx, parsed)
	if errors.Is(err, yarn.ErrApplicationNotFound) {
		return y.reportFromHistory(ctx, id)
	} else if err != nil {
		return nil, err
	}
	r := toReport(found)
	y.forgetEnded(ctx, r)
	return r, nil
}

func (y *onYARN) homeOf(ctx context.Context, s *spec.Spec) (platform, appdir.Dir, error) {
	owner, user, err := y.as(ctx, s.User)
	if err != nil {
		return nil, appdir.Dir{}, err
	}
	root, err := staging.Open(owner.cluster, s.StagingDir, user)
	if err != nil {
		return nil, appdir.Dir{}, &RefusedError{Problems: []spec.Problem{{Field: "staging_dir", Message: err.Error(), Suggestion: staging.OpenAdvice(user)}}}
	}
	return &onYARN{client: y.client, cluster: owner.cluster, stagingDir: s.StagingDir}, root.Dir(""), nil
}

func (y *onYARN) list(ctx context.Context, options ListOptions) ([]*report, error) {
	filter := &hadooppb.GetApplicationsRequest{}
	if !options.AnyType {
		filter.ApplicationTypes = []string{applicationType}
	}
	if options.User != "" {
		filter.Users = []string{options.User}
	}
	for _, state := range options.States {
		for _, spelt := range state.inYARN() {
			filter.ApplicationStates = append(filter.ApplicationStates, hadooppb.YarnApplicationState(hadooppb.YarnApplicationState_value[string(spelt)]))
		}
	}
	found, err := y.cluster.ResourceManager().Applications(ctx, filter)
	reports := make([]*report, len(found))
	for i, r := range found {
		reports[i] = toReport(r)
	}
	y.forgetEnded(ctx, reports...)
	return reports, err
}

func toReport(from *hadooppb.ApplicationReport) *report {
	usage := from.GetAppResource_Usage()
	r := &report{Report: Report{
		ID: yarn.FormatApplicationID(from.GetApplicationId()), Name: from.GetName(), Type: from.GetApplicationType(),
		User: from.GetUser(), Queue: from.GetQueue(),
		State:       State(from.GetYarnApplicationState().String()),
		FinalStatus: FinalStatus(strings.TrimPrefix(from.GetFinalApplicationStatus().String(), "APP_")),
		Attempt:     max(int(from.GetCurrentApplicationAttemptId().GetAttemptId()), 0),
		Progress:    float64(from.GetProgress()),
		StartedAt:   toTime(from.GetStartTime()), EndedAt: toTime(from.GetFinishTime()),
		// YARN says -1 of an application that holds nothing, or that is not ours to see.
		Containers: max(int(usage.GetNumUsedContainers()), 0),
		MemoryMB:   max(usage.GetUsedResources().GetMemory(), 0), VCores: max(int(usage.GetUsedResources().GetVirtualCores()), 0),

		ReservedMemoryMB: max(usage.GetReservedResources().GetMemory(), 0), ReservedVCores: max(int(usage.GetReservedResources().GetVirtualCores()), 0),
		MemoryMBSeconds: max(usage.GetMemorySeconds(), 0), VCoreSeconds: max(usage.GetVcoreSeconds(), 0),
	}}
	r.Tags, r.root = tags.Split(from.GetApplicationTags())
	if text := from.GetDiagnostics(); text != "N/A" {
		r.Diagnostics = text
	}
	if url := from.GetTrackingUrl(); url != "N/A" {
		r.TrackingURL = url
	}
	if r.State == StateRunning && from.GetRpcPort() > 0 {
		r.MasterAddress = net.JoinHostPort(from.GetHost(), strconv.Itoa(int(from.GetRpcPort())))
	}
	r.logsSettled = from.LogAggregationStatus == nil || slices.Contains([]hadooppb.LogAggregationStatus{
		hadooppb.LogAggregationStatus_LOG_DISABLED, hadooppb.LogAggregationStatus_LOG_SUCCEEDED,
		hadooppb.LogAggregationStatus_LOG_FAILED, hadooppb.LogAggregationStatus_LOG_TIME_OUT,
	}, from.GetLogAggregationStatus())
	return r
}

func (y *onYARN) dir(r *report) (appdir.Dir, error) {
	root, err := staging.Open(y.cluster, r.root, r.User)
	return root.Dir(r.ID), err
}

func (y *onYARN) kill(ctx context.Context, r *report, reason string) error {
	id, err := yarn.ParseApplicationID(r.ID)
	if err != nil {
		return err
	}
	return y.cluster.ResourceManager().Kill(ctx, id, reason)
}
