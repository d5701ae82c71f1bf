package yarn

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// retryRefusedAfter is no shorter because the ResourceManager logs each refusal with a stack trace.
	retryRefusedAfter = 5 * time.Second
	// schedulerLag is how long the scheduler may take to count a node that is listed as running.
	schedulerLag = 10 * time.Second
)

// refusal is kept for a shape whose ask was in a call that the scheduler refused. One bad ask fails a whole call, and
// the error does not say which. So the shape is withdrawn, and tried in calls of its own until one is accepted.
type refusal struct {
	retryAt time.Time
	// reason is empty until it has been refused alone.
	reason string
	// fitsSince is the first of the refusals in a row at which a running node was large enough.
	fitsSince time.Time
	// final is set once it is certain that no later ask would be accepted.
	final bool
}

// dueForRetry returns a refused shape that should be tried now, or nil.
func (d *demand) dueForRetry(now time.Time) *shapeDemand {
	for _, s := range d.shapes {
		if s.refusal != nil && !s.refusal.final && !now.Before(s.refusal.retryAt) {
			return s
		}
	}
	return nil
}

// refused takes in the scheduler's refusal of a request's asks. It returns an event if that is the end of a service.
func (d *demand) refused(asks []*hadooppb.ResourceRequest, err error, now time.Time) *supervisor.Rejected {
	suspects := slices.DeleteFunc(slices.Clone(d.shapes), func(s *shapeDemand) bool {
		return !slices.ContainsFunc(asks, func(ask *hadooppb.ResourceRequest) bool { return d.shapeAt(ask.GetPriority()) == s })
	})
	for _, s := range suspects {
		if s.refusal == nil {
			s.refusal = &refusal{}
		}
		s.refusal.retryAt = now
	}
	if len(suspects) != 1 {
		return nil
	}
	s := suspects[0]
	s.refusal.judge(s.need.Size, err, d.nodes, now)
	if !s.refusal.final {
		return nil
	}
	return &supervisor.Rejected{Service: s.Service, Shape: s.Shape, Reason: s.refusal.reason}
}

// judge decides whether a refusal could pass. The largest container follows the largest running node, so it may.
func (r *refusal) judge(size spec.Resources, err error, nodes []*hadooppb.NodeReport, now time.Time) {
	need := capacity.Need{Size: size, CountCores: true} // cores are checked even where they are not counted
	fits := func(node *hadooppb.NodeReport) bool {
		return need.Within(capacity.FromResource(node.GetCapability())) > 0
	}
	r.retryAt = now.Add(retryRefusedAfter)
	r.reason = "YARN refuses the request for now: " + err.Error()
	switch {
	case ipc.IsException(err, "InvalidLabelResourceRequestException"), isAboveConfiguredMaximum(size, err.Error()):
		r.final = true
		r.reason = err.Error()
	case nodes == nil:
		r.fitsSince = time.Time{}
	case !slices.ContainsFunc(nodes, fits):
		r.fitsSince = time.Time{}
		r.reason = fmt.Sprintf("no node is large enough for %s, and YARN refuses the request until one joins", need)
	case r.fitsSince.IsZero():
		r.fitsSince = now
	case now.Sub(r.fitsSince) >= schedulerLag:
		r.final = true
		r.reason = fmt.Sprintf("a node is large enough for %s, but the queue allows no such container: %v", need, err)
	}
}

// isAboveConfiguredMaximum reads the limit that no node can raise. YARN tells it only in a refusal, which ends with
// "configured maximum allocation=<memory:8192, vCores:4, yarn.io/gpu: 2>".
func isAboveConfiguredMaximum(size spec.Resources, message string) bool {
	_, limits, _ := strings.Cut(message, "configured maximum allocation=<")
	asked := map[string]int{"memory": int(size.Memory), "vCores": size.VCores, capacity.GPU: size.GPUs, capacity.FPGA: size.FPGAs}
	for _, match := range regexp.MustCompile(`([^ ,:]+): ?(\d+)[,>]`).FindAllStringSubmatch(limits, -1) {
		if most, err := strconv.Atoi(match[2]); err == nil && asked[match[1]] > most {
			return true
		}
	}
	return false
}
