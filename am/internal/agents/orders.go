package agents

import (
	"maps"
	"math"
	"path"
	"strconv"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Orders is what it takes to turn the supervisor's actions into messages for agents.
type Orders struct {
	AppID   string
	Attempt int
	// Root is the staging root.
	Root      string
	Framework spec.Framework
	Network   spec.Network
	// Params are the rows of each service that has its tasks from a file.
	Params map[string]tasks.Table
	// Env holds variables that every script gets unless it sets them itself.
	Env map[string]string
	// AdapterEnv returns further variables for an instance of the given size, which its own cannot override.
	AdapterEnv func(*pb.Instance, spec.Resources) map[string]string
}

// translate returns the message for an action and the container to send it to, or nil if it is not for an agent.
func (o Orders) translate(action supervisor.Action) (container string, order *pb.MasterMessage) {
	switch a := action.(type) {
	case supervisor.Prepare:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Prepare{Prepare: o.prepare(a.Revision, a.Instance, a.Peer)}}
	case supervisor.Run:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Run{Run: o.run(a)}}
	case supervisor.RunTask:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Task{Task: o.task(a)}}
	case supervisor.TriesSaved:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_TriesSaved{TriesSaved: a.Sequence}}
	case supervisor.Stop:
		stop := &pb.StopInstance{Instance: a.Instance.GetId(), GraceMs: a.Grace.Milliseconds(), Script: a.Script}
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Stop{Stop: stop}}
	case supervisor.Release:
		return a.Container, &pb.MasterMessage{Message: &pb.MasterMessage_Dismiss{Dismiss: &pb.Dismiss{}}}
	}
	return "", nil
}

func (o Orders) run(a supervisor.Run) *pb.Run {
	i := a.Instance
	service := a.Revision.Services[i.GetService()]
	run := &pb.Run{
		Instance: i.GetId(), Script: service.Script, Env: o.variables(a), Secrets: a.Revision.Secrets(i.GetService()), HadoopEnv: service.HadoopEnv,
		Prepare: o.prepare(a.Revision, i, nil), Peers: a.Peers, Ready: readyProbe(service.Ready), Live: liveProbe(service.Live),
		Assignment: a.Assignment(), Gpus: int32(a.Resources.GPUs), Files: a.Revision.Manifest.GetFiles()[i.GetService()].GetFiles(),
		OutputsEveryMs: millis(service.OutputsEvery),
	}
	kept := appdir.OutputName(i.GetRank(), i.GetNumber())
	if service.OutputsEvery > 0 {
		kept = appdir.OutputName(i.GetRank(), 0) // each instance of the rank carries on with the last one's
	}
	run.Outputs, run.KeptFolder = o.outputs(i.GetService(), service, i.GetId(), kept)
	if i.GetWorker() {
		run.Worker = tasks.WorkerOf(i)
		run.Env["YARNCTL_TASKS"] = strconv.Itoa(a.Revision.TaskCount(i.GetService()))
	}
	return run
}

func (o Orders) task(a supervisor.RunTask) *pb.RunTask {
	if a.Task == nil {
		return &pb.RunTask{Instance: a.Instance, Finish: true}
	}
	service := a.Revision.Services[a.Service]
	index := strconv.Itoa(int(a.Task.GetTask()))
	order := &pb.RunTask{Instance: a.Instance, Task: a.Task, Env: map[string]string{"YARNCTL_TASK": index}, TimeoutMs: millis(service.Tasks.Timeout)}
	for column, value := range o.Params[a.Service].Row(int(a.Task.GetTask())) {
		order.Env[spec.ParamVariable(column)] = value
	}
	if order.GetTimeoutMs() > 0 {
		order.Stop = &pb.StopInstance{GraceMs: millis(*service.Stop.Grace), Script: service.Stop.Script}
	}
	if len(service.Outputs) > 0 {
		order.Outputs, order.KeptFolder = o.outputs(a.Service, service, path.Join(a.Service, index), appdir.OutputName(a.Task.GetTask(), a.Try))
	}
	return order
}

func (o Orders) prepare(from *revision.Revision, i *pb.Instance, peer *pb.Peer) *pb.Prepare {
	service := from.Services[i.GetService()]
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

// outputs gives each instance or task of each application a folder of its own, so that none overwrites another.
// own is its name under a folder that the spec gives, and kept its name under the staging root.
func (o Orders) outputs(name string, service spec.Service, own, kept string) (outputs map[string]string, keptFolder string) {
	outputs = map[string]string{}
	for key, folder := range service.Outputs {
		outputs[key] = folder + "/" + path.Join(o.AppID, own)
		if folder == spec.Kept {
			keptFolder = appdir.OutputsURI(o.Root, o.AppID, name) + "/" + kept
			outputs[key] = keptFolder
		}
	}
	return outputs, keptFolder
}

// variables returns a script's environment, in which later sources win. The sizes are those that the spec asked for,
// since the scheduler may round memory up and report one vcore.
func (o Orders) variables(run supervisor.Run) map[string]string {
	i := run.Instance
	service := run.Revision.Services[i.GetService()]
	env := map[string]string{"PYTHONUNBUFFERED": "1"}
	maps.Copy(env, o.Env)
	maps.Copy(env, frameworkVariables(o.AppID, o.Framework, run.Revision.Services, i, run.Peers))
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
