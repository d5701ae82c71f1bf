package yarn

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/capacity"
)

// queueEvery is how often the queue is looked up while asks wait. An application can be moved, and labels changed.
const queueEvery = 5 * time.Second

// queueFacts is what decides, beside the spec, which nodes an ask can go to.
type queueFacts struct {
	name string
	// defaultLabel is what YARN gives to an ask that has no label.
	defaultLabel   string
	sharedLabels   []string
	neverPreempted bool
}

func (b *Backend) fetchQueue(ctx context.Context) (queueFacts, error) {
	ctx, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	rm := b.Cluster.ResourceManager()
	report, err := rm.Report(ctx, b.AppID)
	if err != nil {
		return queueFacts{}, err
	}
	labels, err := rm.NodeLabels(ctx)
	if err != nil {
		return queueFacts{name: report.GetQueue()}, err
	}
	queue, err := rm.Queue(ctx, report.GetQueue())
	facts := queueFacts{name: report.GetQueue(), neverPreempted: queue.GetPreemptionDisabled()}
	if len(labels) == 0 {
		return facts, nil
	}
	facts.defaultLabel = strings.TrimSpace(queue.GetDefaultNodeLabelExpression())
	facts.sharedLabels = capacity.SharedLabels(labels)
	return facts, err
}

// needsQueue holds up no new ask but the first.
func (d *demand) needsQueue(now time.Time) bool {
	for _, s := range d.shapes {
		if s.grew {
			return d.queueAt.IsZero()
		}
	}
	return now.Sub(d.queueAt) > queueEvery
}

func (d *demand) setQueue(queue queueFacts) {
	d.queue = queue
	for _, s := range d.shapes {
		s.need.Label = cmp.Or(s.label, queue.defaultLabel)
		s.need.Shared = queue.sharedLabels
	}
}
