package plan

import (
	"fmt"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

// dimension is one of the parts of a container's size.
type dimension struct {
	field, unit string
	// resourceType is set for those that a cluster may lack.
	resourceType string
	of           func(spec.Resources) int
}

var (
	memory     = dimension{field: "memory", unit: " MiB", of: func(r spec.Resources) int { return int(r.Memory) }}
	dimensions = []dimension{
		memory,
		{field: "vcores", of: func(r spec.Resources) int { return r.VCores }},
		{field: "gpus", resourceType: capacity.GPU, of: func(r spec.Resources) int { return r.GPUs }},
		{field: "fpgas", resourceType: capacity.FPGA, of: func(r spec.Resources) int { return r.FPGAs }},
	}
)

// NeedsLimits reports whether [Facts.Limits] could change the plan of a spec, and so is worth asking for. YARN itself
// judges the master's size at submission, which covers every container that is no larger.
func NeedsLimits(s *spec.Spec, facts Facts) bool {
	for _, service := range s.Services {
		larger := func(d dimension) bool {
			return d.of(service.Resources) > min(d.of(s.Master.Resources), d.of(facts.MaxContainer))
		}
		if service.Gang || service.Restart.MaxMemory > 0 || slices.ContainsFunc(dimensions, larger) {
			return true
		}
	}
	return len(facts.NodeLabels) > 0 // which of them a master gets is a setting
}

// ceiling returns the most that one container will get however the cluster grows. Today's maximum follows the largest
// running node, so it is the configured one only if some node is larger.
func (c *checker) ceiling(d dimension) int {
	today := d.of(c.facts.MaxContainer)
	larger := func(node *hadooppb.NodeReport) bool { return d.of(capacity.FromResource(node.GetCapability())) > today }
	if slices.ContainsFunc(c.facts.Nodes, larger) {
		return today
	}
	return max(today, d.of(c.facts.Limits.MaxContainer()))
}

// checkSize refuses a container that will never be granted, and reports whether it may be. This applies to a service
// with no instances too, since that may be scaled up.
func (c *checker) checkSize(service string, asked spec.Resources) bool {
	const askForLess = "ask for less, in more instances if need be"
	before := len(c.found.Problems)
	var ofQueue spec.Resources
	if c.queue != nil {
		ofQueue = c.facts.Limits.Queues[c.queue.Path].MaxContainer
	}
	for _, d := range dimensions {
		field := verdict.Field(service, "resources."+d.field)
		want := d.of(asked)
		above := func(whose string, most int) string {
			return fmt.Sprintf("%d%s is above %s maximum of %d%s for one container", want, d.unit, whose, most, d.unit)
		}
		switch today := d.of(c.facts.MaxContainer); {
		case want > today && d.resourceType != "" && !slices.Contains(c.facts.ResourceTypes, d.resourceType):
			c.found.Refuse(field, "this cluster has no resource "+d.resourceType, "remove it; to reach such nodes there may be a node_label")
		case want > c.ceiling(d):
			c.found.Refuse(field, above("this cluster's", c.ceiling(d)), askForLess)
		case want > today && service == spec.MasterService: // YARN does not let a master wait for a larger node
			c.found.Refuse(field, above("this cluster's", today), "ask for less")
		case ofQueue.Memory > 0 && want > d.of(ofQueue):
			c.refuseInQueue(field, above("the", d.of(ofQueue))+" in the queue "+c.queue.Path, "ask for less, or choose another queue")
		}
	}
	return len(c.found.Problems) == before
}
