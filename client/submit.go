package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/files/cache"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// cleanUpTimeout is the most that cleaning up after earlier applications adds to a submission.
const cleanUpTimeout = 2 * time.Second

// Submit checks a spec against the cluster, uploads what it needs, and hands it to YARN. It does not wait for
// the application to start. Relative paths are taken from the working directory.
func (c *Client) Submit(ctx context.Context, s *spec.Spec) (*Application, error) {
	resolved, err := s.Resolve(".")
	if err != nil {
		return nil, err
	}
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, publicError(err)
	}
	app, err := p.submit(ctx, submission{spec: resolved})
	return app, publicError(err)
}

// submission is a resolved spec, and what a rerun, an update or a run id adds to it.
type submission struct {
	spec   *spec.Spec
	inputs submit.Inputs
	// claim, unless it is nil, comes just before the application is staged. Its error calls the submission off.
	claim func(context.Context, appdir.Dir) error
}

// stage writes all that the master will read.
func (c *Client) stage(ctx context.Context, s submission, dir appdir.Dir, manifest *pb.Manifest, params *pb.Parameters) error {
	if s.claim != nil {
		if err := s.claim(ctx, dir); err != nil {
			return err
		}
	}
	err := dir.WriteManifest(ctx, manifest, params)
	if err == nil && c.options.Lease > 0 {
		err = dir.SaveLeaseTerm(ctx, c.options.Lease)
	}
	earlier := manifest.GetEarlier()
	for _, service := range carriedOver(earlier) {
		if err == nil {
			err = dir.InheritOutputs(ctx, earlier.GetAppId(), service)
		}
	}
	if err != nil {
		return fmt.Errorf("staging the application: %w", err)
	}
	return nil
}

func (y *onYARN) submit(ctx context.Context, s submission) (*Application, error) {
	owner, checked, err := y.check(ctx, s, true)
	if err != nil {
		return nil, err
	}
	defer checked.Close()
	if err := checked.Findings.Err(); err != nil {
		return nil, err
	}
	y.client.warn(checked.Findings.Warnings)
	id, err := checked.Send(ctx, submit.Hooks{
		CleanUp: func(ctx context.Context) { owner.cleanUp(ctx, checked.Root) },
		Stage: func(ctx context.Context, dir appdir.Dir, manifest *pb.Manifest, params *pb.Parameters) error {
			return y.client.stage(ctx, s, dir, manifest, params)
		},
	})
	if err != nil {
		return nil, err
	}
	owner.saveKey(context.WithoutCancel(ctx), id, checked.Key)
	app := y.client.newApplication(owner, id)
	app.key = checked.Key
	return app, nil
}

// check makes every check of a submission. It also returns the cluster as the spec's user sees it.
func (y *onYARN) check(ctx context.Context, s submission, willSend bool) (*onYARN, *submit.Checked, error) {
	owner, user, err := y.as(ctx, s.spec.User)
	if err != nil {
		return nil, nil, err
	}
	c := y.client
	request := submit.Request{
		Spec: s.spec, Inputs: s.inputs, Cluster: owner.cluster, User: user, Impersonated: owner != y, WillSend: willSend,
		Runtimes: c.options.Runtimes, Keytab: c.options.Keytab, RenewTokens: c.options.RenewTokens, Reporter: c.reporter(),
	}
	if c.inside == nil { // a container has no home folder to keep the memo in
		request.Memo = cache.UserMemo()
	}
	checked, err := submit.Check(ctx, request)
	return owner, checked, err
}

// cleanUp deals with the folders, tokens and keys that dead applications have left. Whatever fails or does not fit
// in the time is left to the next submission, or to a prune.
func (y *onYARN) cleanUp(ctx context.Context, root staging.Root) {
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	var all sync.WaitGroup
	all.Go(func() { _, _, _ = y.sweep(ctx, root, false) })
	all.Go(func() { _ = y.cancelTokensOfEnded(ctx, root) })
	all.Go(func() { y.sweepKeys(ctx, root.Owner) })
	all.Wait()
}

// publicError gives an error from the packages below the type or the kind that callers can test for.
func publicError(err error) error {
	if refused, ok := errors.AsType[*findings.RefusedError](err); ok {
		return &RefusedError{Problems: refused.Problems}
	}
	return kinds.Classify(err)
}
