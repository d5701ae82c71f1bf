package plan

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/client/internal/queues"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

// need returns what a service's container takes of a node, once YARN has rounded it.
func (c *checker) need(service spec.Service) capacity.Need {
	need := capacity.NeedOf(c.spec, service)
	need.Shared = c.facts.SharedLabels
	if c.queue != nil {
		need.Label = cmp.Or(need.Label, c.queue.Info.GetDefaultNodeLabelExpression())
	}
	need.Size.Memory = roundMemory(need.Size.Memory, c.facts.Settings)
	return need
}

// roundMemory rounds up as the scheduler does: to its minimum, and then to a multiple of its step.
func roundMemory(asked spec.MiB, settings *conf.Config) spec.MiB {
	least := max(settings.Int("yarn.scheduler.minimum-allocation-mb"), 1)
	step := least
	if queues.IsFair(settings) {
		step = cmp.Or(settings.Int("yarn.resource-types.memory-mb.increment-allocation"), settings.Int("yarn.scheduler.increment-allocation-mb"), 1024)
	}
	return spec.MiB((max(int64(asked), least) + step - 1) / step * step)
}

// planService counts the containers of a service that fit on the nodes, and warns if some must wait.
func (c *checker) planService(name string, service spec.Service, need capacity.Need, nodes []*hadooppb.NodeReport) Service {
	planned := Service{Instances: *service.Instances, Asked: service.Resources, Memory: need.Size.Memory}
	if !c.checkSize(name, service.Resources) {
		return planned
	}
	if most := c.ceiling(memory); int(service.Restart.MaxMemory) > most {
		c.found.Refuse(verdict.Field(name, "restart.max_memory"),
			fmt.Sprintf("%d MiB is above this cluster's maximum of %d MiB for one container", service.Restart.MaxMemory, most), "lower it")
	}
	if most := c.facts.MaxContainer.Memory; service.Resources.Memory <= most {
		need.Size.Memory = min(need.Size.Memory, most) // rounding never passes the maximum
	}
	planned.Memory = need.Size.Memory
	need.CountCores = need.Size.VCores > c.facts.MaxContainer.VCores // any scheduler holds one container to a node's cores
	for _, node := range need.Eligible(nodes) {
		planned.FitNow += need.Room(node)
	}
	if name == spec.MasterService {
		name = theMaster
	}
	if planned.FitNow == 0 && planned.Instances > 0 {
		c.found.Warn("%s will have to wait: %s", name, need.Obstacle(nodes))
	} else if planned.FitNow < planned.Instances {
		c.found.Warn("only %d of the %d instances of %s fit now; the rest will wait", planned.FitNow, planned.Instances, name)
	}
	return planned
}

// afterPlacing returns the nodes as they will be once the one with the most room has taken a container.
func afterPlacing(container capacity.Need, nodes []*hadooppb.NodeReport) []*hadooppb.NodeReport {
	eligible := container.Eligible(nodes)
	if len(eligible) == 0 {
		return nodes
	}
	host := slices.MaxFunc(eligible, func(a, b *hadooppb.NodeReport) int { return cmp.Compare(container.Room(a), container.Room(b)) })
	used := capacity.FromResource(host.GetUsed())
	used.Memory += container.Size.Memory
	used.GPUs += container.Size.GPUs
	used.FPGAs += container.Size.FPGAs
	fuller := proto.CloneOf(host)
	fuller.Used = capacity.ToResource(used)
	nodes = slices.Clone(nodes)
	nodes[slices.Index(nodes, host)] = fuller
	return nodes
}
