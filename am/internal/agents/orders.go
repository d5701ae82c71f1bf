package agents

import (
	"maps"
	"math"
	"path"
	"strconv"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Orders is what it takes to turn the supervisor's actions into messages for agents.
type Orders struct {
	AppID     string
	Attempt   int
	Services  map[string]spec.Service
	Framework spec.Framework
	Network   spec.Network
	// Files are each service's.
	Files map[string]*pb.Files
	// Env holds variables that every script gets unless it sets them itself.
	Env map[string]string
	// AdapterEnv returns further variables for an instance of the given size, which its own cannot override.
	AdapterEnv func(*pb.Instance, spec.Resources) map[string]string
}

// translate returns the message for an action and the container to send it to, or nil if it is not for an agent.
func (o Orders) translate(action supervisor.Action) (container string, order *pb.MasterMessage) {
	switch a := action.(type) {
	case supervisor.Prepare:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Prepare{Prepare: o.prepare(a.Instance, a.Peer)}}
	case supervisor.Run:
		service := o.Services[a.Instance.GetService()]
		run := &pb.Run{
			Instance: a.Instance.GetId(), Script: a.Script, Env: o.variables(a),
			Outputs: o.outputs(service, a.Instance.GetId()), HadoopEnv: service.HadoopEnv,
			Prepare: o.prepare(a.Instance, nil), Peers: a.Peers, Ready: readyProbe(service.Ready), Live: liveProbe(service.Live),
			Assignment: a.Assignment(), Gpus: int32(a.Resources.GPUs), Files: o.Files[a.Instance.GetService()].GetFiles(),
		}
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Run{Run: run}}
	case supervisor.Stop:
		stop := &pb.StopInstance{Instance: a.Instance.GetId(), GraceMs: a.Grace.Milliseconds(), Script: o.Services[a.Instance.GetService()].Stop.Script}
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Stop{Stop: stop}}
	case supervisor.Release:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Dismiss{Dismiss: &pb.Dismiss{}}}
	}
	return "", nil
}

func (o Orders) prepare(i *pb.Instance, peer *pb.Peer) *pb.Prepare {
	service := o.Services[i.GetService()]
	first, last := o.Network.Ports()
	order := &pb.Prepare{Instance: i.GetId(), Ports: map[string]string{}, Gang: service.Gang, Peer: peer, Network: &pb.Network{
		Interface: o.Network.Interface, Cidr: o.Network.CIDR, Rdma: o.Network.RDMA, FirstPort: int32(first), LastPort: int32(last),
	}}
	if i.GetService() == spec.MasterService {
		// The master's node need not have the networks that the services use.
		order.Network = nil
	}
	for name, protocol := range service.Ports {
		order.Ports[name] = string(protocol)
	}
	return order
}

func readyProbe(r *spec.Ready) *pb.Probe {
	if r == nil {
		return nil
	}
	return &pb.Probe{Port: r.Port, Http: r.HTTP, Script: r.Script, IntervalMs: millis(r.Interval), TimeoutMs: millis(r.Timeout)}
}

func liveProbe(l *spec.Live) *pb.Probe {
	if l == nil {
		return nil
	}
	return &pb.Probe{
		Port: l.Port, Http: l.HTTP, Script: l.Script, IntervalMs: millis(l.Interval), SilenceMs: millis(l.Silence), Failures: int32(l.Failures),
	}
}

// millis rounds up, so that a tiny duration does not become 0, which means unset.
func millis(d spec.Duration) int64 { return int64(math.Ceil(time.Duration(d).Seconds() * 1000)) }

// outputs gives each instance of each application a folder of its own, so that none overwrites another.
func (o Orders) outputs(service spec.Service, instance string) map[string]string {
	outputs := map[string]string{}
	for name, folder := range service.Outputs {
		outputs[name] = folder + "/" + path.Join(o.AppID, instance)
	}
	return outputs
}

// variables returns a script's environment, in which later sources win. The sizes are those that the spec asked for,
// since the scheduler may round memory up and report one vcore.
func (o Orders) variables(run supervisor.Run) map[string]string {
	i := run.Instance
	service := o.Services[i.GetService()]
	env := map[string]string{"PYTHONUNBUFFERED": "1"}
	maps.Copy(env, o.Env)
	maps.Copy(env, frameworkVariables(o.AppID, o.Framework, o.Services, i, run.Peers))
	maps.Copy(env, service.Env)
	maps.Copy(env, i.GetEnv())
	maps.Copy(env, map[string]string{
		"YARNCTL_APP_ID":    o.AppID,
		"YARNCTL_SERVICE":   i.GetService(),
		"YARNCTL_INSTANCE":  i.GetId(),
		"YARNCTL_RANK":      strconv.Itoa(int(i.GetRank())),
		"YARNCTL_SIZE":      strconv.Itoa(run.Size),
		"YARNCTL_RESTARTS":  strconv.FormatInt(i.GetRestarts(), 10),
		"YARNCTL_MEMORY_MB": strconv.FormatInt(int64(run.Resources.Memory), 10),
		"YARNCTL_VCORES":    strconv.Itoa(run.Resources.VCores),
	})
	maps.Copy(env, o.AdapterEnv(i, run.Resources))
	return env
}
