package hdfs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/pause"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

const (
	// quietTime is how long a pipeline may make no progress before its DataNodes are probed.
	quietTime = time.Second
	// shortProbe, with quietTime, leaves a write to the journal time to go on within its own five seconds.
	shortProbe = 2 * time.Second
	// longProbe outlasts most of a JVM's pauses.
	longProbe = 10 * time.Second
)

var errRestarting = errors.New("it is about to restart")

// pipelineError means that some DataNodes of a pipeline failed it.
type pipelineError struct {
	nodes     []*hadooppb.DatanodeInfo
	addresses []string
	err       error
}

func (e *pipelineError) Error() string {
	return fmt.Sprintf("the DataNodes did not take the data (%s: %v); try again, and check HDFS with `hdfs dfsadmin -report`", strings.Join(e.addresses, ", "), e.err)
}

func (p *pipeline) blame(err error, nodes ...*hadooppb.DatanodeInfo) *pipelineError {
	e := &pipelineError{nodes: nodes, err: err}
	for _, node := range nodes {
		e.addresses = append(e.addresses, p.fs.transferAddress(node))
	}
	return e
}

// patience says when to give up on a pipeline that makes no progress.
type patience struct {
	// probe is how long each DataNode has to show that it runs.
	probe time.Duration
	// whenAllSilent waits on if none does. Then the fault may be the network's, and there is nobody to go on with.
	whenAllSilent bool
}

// watch runs one step of the pipeline's work, and ends the pipeline if the step fails.
//
// A frozen DataNode holds up those before it, which take a minute to say so, and from here that looks just like a slow
// link. So while a step takes long, each DataNode is probed. If they all run, the step has until stallTimeout.
func (p *pipeline) watch(limit patience, step func() error) error {
	ctx, stop := context.WithCancel(p.ctx)
	var silent []*hadooppb.DatanodeInfo
	probed := make(chan struct{})
	timer := time.AfterFunc(quietTime, func() {
		defer close(probed)
		silent = p.lookForSilent(ctx, limit)
	})
	err := step()
	stop()
	if !timer.Stop() {
		<-probed
	}
	if err != nil {
		p.end(err)
		return err
	}
	p.fs.stopAvoiding(silent)
	return nil
}

// lookForSilent probes until ctx ends or it has ended the pipeline. It returns the DataNodes that it had avoided.
func (p *pipeline) lookForSilent(ctx context.Context, limit patience) []*hadooppb.DatanodeInfo {
	var avoided []*hadooppb.DatanodeInfo
	for ctx.Err() == nil {
		silent, cause := p.fs.probe(ctx, p.nodes, limit.probe)
		if len(silent) > 0 {
			p.fs.avoid(silent, true) // at once, for the caller's next file if it gives up on this one
			avoided = silent
		}
		if len(silent) > 0 && (len(silent) < len(p.nodes) || !limit.whenAllSilent) {
			p.end(p.blame(cause, silent...))
		}
		_ = pause.Sleep(ctx, limit.probe) // the loop checks ctx
	}
	return avoided
}

// explain closes a pipeline that has failed. Unless ctx has ended, it returns a *pipelineError, and keeps new blocks
// off the DataNodes that it names. If none can be found at fault, that is none or, with mustBlame, the first.
func (p *pipeline) explain(ctx context.Context, mustBlame bool) error {
	p.close()
	cause := context.Cause(p.ctx)
	failure, named := errors.AsType[*pipelineError](cause)
	if named && errors.Is(failure.err, errSilent) {
		return failure
	}
	silent, why := p.fs.probe(ctx, p.nodes, shortProbe)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(silent) > 0:
		p.fs.avoid(silent, true)
		return p.blame(why, silent...)
	case named:
	case mustBlame:
		failure = p.blame(cause, p.nodes[0])
	default:
		failure = p.blame(cause)
	}
	// A DataNode that has restarted cannot resume a block, but is good for new ones.
	p.fs.avoid(failure.nodes, p.resuming || errors.Is(failure.err, errRestarting))
	return failure
}
