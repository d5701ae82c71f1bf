package supervisor

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// form takes the gang through its three steps: every member reserves its ports, then each connects to the next,
// then all run. The last connects to the first, so each node's network is tested in both directions.
func (g *gang) form() {
	if phase := g.phase(); phase == noGang || phase == gangStarted || g.inIncident() || g.s.isEnding() || g.isIdle() {
		return
	}
	members := g.members()
	if g.phase() == gangStopping && all(members, func(i *instance) bool { return i.phase() == starting }) {
		since := g.s.now
		for _, i := range members {
			since = max(since, i.GetNotBefore())
		}
		g.state().FormingSince = since
	}
	prepared := all(members, isPrepared)
	whole := prepared
	for n, i := range members {
		var peer *pb.Peer
		if next := members[(n+1)%len(members)]; prepared && next != i {
			peer = toPeer(next.Instance)
			whole = whole && proto.Equal(i.held.reach().GetPeer(), peer) && i.held.reach().GetError() == ""
		}
		g.prepare(i, peer)
		whole = whole && g.s.due(i.GetNotBefore())
	}
	g.state().Started = whole && all(g.services, func(svc *service) bool { return g.s.absentDependency(svc) == "" })
}

// isPrepared reports whether a member has its container, files and ports, and has yet to start.
func isPrepared(i *instance) bool {
	return i.phase() == starting && i.held != nil && i.held.isConnected() && i.GetPlace() != nil
}

// prepare orders a member to reserve its ports, or to reach a peer, unless that was sent on this connection.
func (g *gang) prepare(i *instance, peer *pb.Peer) {
	if i.held == nil || i.phase() != starting {
		return
	}
	link, ok := i.held.link.(*connected)
	if !ok || (link.prepare != nil && (peer == nil || proto.Equal(link.prepare.Peer, peer))) {
		return
	}
	link.prepare = &Prepare{Container: i.held.GetId(), Instance: proto.CloneOf(i.Instance), Peer: peer, Revision: i.template().revision}
	g.s.emit(*link.prepare)
}

// isReaching reports whether the agent has yet to say how its latest try to reach a peer went.
func (c *container) isReaching() bool {
	link, ok := c.link.(*connected)
	return ok && is[idle](c.run) && link.prepare != nil && link.prepare.Peer != nil && !proto.Equal(link.prepare.Peer, c.reach().GetPeer())
}

// lateAt is when a gang that is forming must be whole.
func (g *gang) lateAt() int64 {
	if g.phase() != gangForming || g.isIdle() {
		return never
	}
	return g.state().GetFormingSince() + g.s.startTimeout().Milliseconds()
}

// lateVerdict names the ranks that have not reserved their ports or, if all have, those that have not reached their peer.
func (g *gang) lateVerdict() *pb.Verdict {
	v := &pb.Verdict{Cause: verdict.Timeout, Hint: hintSlowStart}
	members := g.members()
	late := slices.DeleteFunc(slices.Clone(members), isPrepared)
	if len(late) == 0 {
		late = slices.DeleteFunc(members, func(i *instance) bool { return !i.held.isReaching() })
	}
	var missing []string
	for _, svc := range g.services {
		var ranks []int32
		for _, i := range late {
			if i.service == svc {
				ranks = append(ranks, i.GetRank())
			}
		}
		if len(ranks) > 0 {
			v.Service = cmp.Or(v.GetService(), svc.GetName())
			missing = append(missing, svc.GetName()+" "+verdict.Ranks(ranks))
		}
		if svc.isAsking() {
			v.Cause = verdict.Unschedulable
			v.Hint = hintUnschedulable
		}
	}
	v.Message = "the gang was not whole within the start_timeout of " + words.Span(g.s.startTimeout())
	if len(missing) > 0 {
		v.Message += "; missing: " + strings.Join(missing, ", ")
	}
	v.Message += g.s.describeWaits()
	return v
}
