package yarn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// A hint names nodes that have room, to speed an ask up (see place). One that is still unmet after hintFor is
	// withdrawn, because the scheduler would hold the ask back for those nodes.
	hintFor = 2 * time.Second
	// explainAfter is how long an ask waits before a reason is looked for. Any ask waits for one node heartbeat.
	explainAfter = 1500 * time.Millisecond
	// The node list is fetched for a new ask unless it is this fresh, and again at intervals while asks wait.
	nodesFreshFor = 500 * time.Millisecond
	nodesEvery    = 5 * time.Second
	// unknownCount equals no count, so that the ask is sent again.
	unknownCount = -1
)

// demand is the bookkeeping of asks: what is wanted of each shape, and what the scheduler has been told. It has no I/O.
type demand struct {
	app        *spec.Spec
	countCores bool
	shapes     []*shapeDemand // in the order of their priorities
	hints      bool
	// nodes is nil if the list could not be had.
	nodes     []*hadooppb.NodeReport
	nodesAt   time.Time
	blacklist []string

	queue   queueFacts
	queueAt time.Time
	// headroom is what the queue has left for this user. It is nil until the scheduler has said.
	headroom *hadooppb.Resource
	// reorderedAt is the last time that a shape was parked, or came back.
	reorderedAt time.Time
}

type shapeDemand struct {
	supervisor.Ask
	spec spec.Service
	need capacity.Need
	// label is the spec's. That of need may be the queue's default, which YARN applies itself.
	label string
	// priority is also the allocation request id. Grants are matched by it, never by their size.
	priority int32

	// changedAt is the last time that it asked for more or was granted any.
	changedAt time.Time
	// grew is set from a larger ask until the scheduler has been told of it.
	grew bool
	// sent is what the scheduler holds, as far as we know. It lowers its own count with each grant.
	sent placement
	// blocked lists the hosts on which it takes no container for now.
	blocked  []string
	shortage string

	parked bool
	// everParked is set once the scheduler may hold a parked ask.
	everParked bool
	refusal    *refusal
}

func newDemand(app *spec.Spec, countCores bool) *demand {
	d := &demand{app: app, countCores: countCores, hints: *app.NodeHints}
	// The scheduler serves priorities in order, so a lone chief goes before the workers that could fill the cluster.
	size := func(name string) int { return cmp.Or(*app.Services[name].Instances, spec.MaxInstances) }
	names := slices.SortedFunc(maps.Keys(app.Services), func(a, b string) int {
		return cmp.Or(cmp.Compare(size(a), size(b)), cmp.Compare(a, b))
	})
	for _, name := range names {
		d.add(supervisor.Ask{Service: name, Resources: app.Services[name].Resources, Placement: supervisor.PlacementOf(app.Services[name])})
	}
	return d
}

// add gives a shape the next priority, since the scheduler takes only one size for each.
func (d *demand) add(ask supervisor.Ask) *shapeDemand {
	s := &shapeDemand{Ask: supervisor.Ask{Service: ask.Service, Shape: ask.Shape}, priority: int32(len(d.shapes) + 1)}
	where := ask.Placement
	s.spec = spec.Service{Resources: ask.Resources, NodeLabel: where.NodeLabel, Nodes: where.Nodes, Racks: where.Racks, RelaxLocality: where.RelaxLocality}
	s.need = capacity.NeedOf(d.app, s.spec)
	s.need.CountCores = d.countCores
	s.label = s.need.Label
	d.shapes = append(d.shapes, s)
	d.setQueue(d.queue)
	return s
}

func (d *demand) shapeOf(ask supervisor.Ask) *shapeDemand {
	for _, s := range d.shapes {
		if s.Service == ask.Service && s.Shape == ask.Shape {
			return s
		}
	}
	return d.add(ask)
}

func (d *demand) want(ask supervisor.Ask, now time.Time) {
	s := d.shapeOf(ask)
	if ask.Count > s.Count {
		s.changedAt = now
		s.grew = true
	}
	s.Ask = ask
}

// shapeAt returns the shape that asks at a priority, or nil.
func (d *demand) shapeAt(priority *hadooppb.Priority) *shapeDemand {
	at := priority.GetPriority()%parkedOffset - 1
	if at < 0 || int(at) >= len(d.shapes) {
		return nil
	}
	return d.shapes[at]
}

// granted takes a container off its shape's count, and says whether it is of use.
func (d *demand) granted(container *hadooppb.Container, now time.Time) (shape *shapeDemand, usable bool) {
	s := d.shapeAt(container.GetPriority())
	if s == nil {
		return nil, false
	}
	if s.sent.parked {
		s.sent.count = unknownCount // it was granted before the parking, and the parked count is too high
	} else if s.sent.count > 0 {
		s.sent.count--
	}
	if s.Count == 0 || slices.Contains(s.blocked, container.GetNodeId().GetHost()) {
		return s, false
	}
	s.Count--
	s.changedAt = now
	return s, true
}

func (d *demand) pending() []*shapeDemand {
	return slices.DeleteFunc(slices.Clone(d.shapes), func(s *shapeDemand) bool { return s.Count == 0 })
}

func (d *demand) pause(now time.Time) time.Duration {
	growing := pause.Growing{Divisor: pauseDivisor, Shortest: shortestPause, Longest: usualPause}
	shortest := usualPause
	for _, s := range d.pending() {
		shortest = min(shortest, growing.At(d.sinceNews(s, now)))
	}
	return shortest
}

// sinceNews is the time since a shape last had a new chance of a grant.
func (d *demand) sinceNews(s *shapeDemand, now time.Time) time.Duration {
	return min(now.Sub(s.changedAt), now.Sub(d.reorderedAt))
}

func (d *demand) needsNodes(now time.Time) bool {
	age := now.Sub(d.nodesAt)
	return slices.ContainsFunc(d.pending(), func(s *shapeDemand) bool {
		explainAt := s.changedAt.Add(explainAfter)
		return (s.grew && age > nodesFreshFor) || age > nodesEvery || (now.After(explainAt) && d.nodesAt.Before(explainAt))
	})
}

func (d *demand) setNodes(nodes []*hadooppb.NodeReport, now time.Time) {
	d.nodes = nodes
	d.nodesAt = now
	// An ask for nodes or racks is built from the list, so a node that has joined since may change it.
	for _, s := range d.pending() {
		if len(s.spec.Nodes)+len(s.spec.Racks) > 0 && s.sent.count > 0 && !s.sent.parked && !maps.Equal(s.place(nodes, false).relax, s.sent.relax) {
			s.sent.count = unknownCount
		}
	}
}

// forgetSent makes the next request say everything, to a ResourceManager that has lost it all.
func (d *demand) forgetSent() {
	d.blacklist = nil
	for _, s := range d.shapes {
		s.sent = placement{}
	}
}

// request returns what the scheduler has yet to be told, and a function to call once it has been.
func (d *demand) request(now time.Time) (*hadooppb.AllocateRequest, func()) {
	request := &hadooppb.AllocateRequest{}
	for _, s := range d.shapes {
		s.blocked = s.hostsToBlock(d.nodes)
	}
	d.park(now)
	retried := d.dueForRetry(now)
	changed := d.changes(retried, now)
	for _, s := range d.shapes {
		if p, ok := changed[s]; ok {
			s.everParked = s.everParked || p.parked
			s.sent.count = unknownCount // a call that fails may still have taken effect
			request.Ask = append(request.Ask, s.asks(p)...)
		}
	}
	blacklist := d.blockedByAll()
	if !slices.Equal(blacklist, d.blacklist) {
		request.BlacklistRequest = &hadooppb.ResourceBlacklistRequest{
			BlacklistAdditions: without(blacklist, d.blacklist), BlacklistRemovals: without(d.blacklist, blacklist),
		}
	}
	return request, func() {
		d.blacklist = blacklist
		if retried != nil {
			retried.refusal = nil
		}
		for _, s := range d.shapes {
			s.grew = false
			if changed[s].relax != nil {
				s.sent = changed[s]
			}
		}
	}
}

// changes returns the placements to send. A shape that is retried after a refusal goes alone.
func (d *demand) changes(retried *shapeDemand, now time.Time) map[*shapeDemand]placement {
	if retried != nil {
		return map[*shapeDemand]placement{retried: retried.place(d.nodes, d.hints && d.sinceNews(retried, now) < hintFor)}
	}
	changed := map[*shapeDemand]placement{}
	for _, s := range d.shapes {
		hint := d.hints && d.sinceNews(s, now) < hintFor
		switch {
		case s.refusal != nil:
			// What the scheduler accepted earlier would be in the others' way.
			if s.sent.count != 0 && !s.refusal.final {
				changed[s] = withdrawn()
			}
		case s.Count != s.sent.count, s.sent.hinted && !hint, s.Count > 0 && !slices.Equal(s.blocked, s.sent.blocked):
			changed[s] = s.place(d.nodes, hint)
		}
	}
	return changed
}

// blockedByAll is the blacklist, which YARN applies to the whole application. A grant on a host that only
// some services block is handed back instead.
func (d *demand) blockedByAll() []string {
	pending := d.pending()
	if len(pending) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(pending[0].blocked), func(host string) bool {
		return slices.ContainsFunc(pending, func(s *shapeDemand) bool { return !slices.Contains(s.blocked, host) })
	})
}

func without(list, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(drop, item) })
}

// isOverdue reports whether a shape has waited for longer than a grant takes, and the nodes were listed after that.
func (d *demand) isOverdue(s *shapeDemand, now time.Time) bool {
	return s.Count > 0 && now.Sub(s.changedAt) > explainAfter && d.nodesAt.Sub(s.changedAt) > explainAfter
}

// lacksHeadroom reports whether the queue's limits hold a shape back. They do not count nodes with a shared label.
func (d *demand) lacksHeadroom(s *shapeDemand) bool {
	mayBorrow := func(node *hadooppb.NodeReport) bool { return s.borrows(node) && s.need.Room(node) > 0 }
	return d.headroom != nil && spec.MiB(d.headroom.GetMemory()) < s.need.Size.Memory && !slices.ContainsFunc(s.need.Eligible(d.nodes), mayBorrow)
}

// shortages returns the reasons for waiting that have changed.
func (d *demand) shortages(now time.Time) []supervisor.Shortage {
	var events []supervisor.Shortage
	for _, s := range d.shapes {
		var reason string
		if d.isOverdue(s, now) {
			reason = d.explain(s)
		}
		if reason != s.shortage {
			s.shortage = reason
			events = append(events, supervisor.Shortage{Service: s.Service, Shape: s.Shape, Reason: reason})
		}
	}
	return events
}

func (d *demand) explain(s *shapeDemand) string {
	if s.refusal != nil && s.refusal.reason != "" {
		return s.refusal.reason
	}
	if d.nodes != nil {
		if reason := s.need.Obstacle(d.nodes); reason != "" {
			return reason
		}
		if !s.hasRoom(d.nodes) {
			return "only " + strings.Join(s.blocked, ", ") + " has room, and is excluded for a while because the service keeps failing there"
		}
	}
	if d.lacksHeadroom(s) {
		return fmt.Sprintf("the queue %s has %d MiB of headroom left for this user, and it needs %d MiB", d.queue.name, d.headroom.GetMemory(), s.need.Size.Memory)
	}
	return ""
}
