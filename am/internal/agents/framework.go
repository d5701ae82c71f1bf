package agents

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// frameworkVariables describes an instance's gang in the variables that its framework reads. The peers must
// be in order of service and rank. An instance outside the framework's services gets none.
func frameworkVariables(appID string, f spec.Framework, services map[string]spec.Service, self *pb.Instance, peers []*pb.Peer) map[string]string {
	takesPart := func(service string) bool { return services[service].Gang && services[service].Ports[string(f)] != "" }
	if f == "" || !takesPart(self.GetService()) {
		return nil
	}
	peers = slices.DeleteFunc(slices.Clone(peers), func(p *pb.Peer) bool { return !takesPart(p.GetService()) })
	switch service := services[self.GetService()]; f {
	case spec.TensorFlow:
		return tensorFlow(self, peers)
	case spec.PyTorch:
		return pyTorch(appID, self, peers, service)
	case spec.JAX:
		return jax(self, peers, service.Resources.GPUs)
	}
	return nil
}

func portOf(p *pb.Peer, f spec.Framework) string {
	return strconv.Itoa(int(p.GetPlace().GetPorts()[string(f)]))
}

func tensorFlow(self *pb.Instance, peers []*pb.Peer) map[string]string {
	cluster := map[string][]string{}
	for _, p := range peers {
		// ParameterServerStrategy refuses a cluster that has an evaluator.
		if role := p.GetService(); role != "evaluator" || self.GetService() == role {
			cluster[role] = append(cluster[role], net.JoinHostPort(p.GetPlace().GetAddress(), portOf(p, spec.TensorFlow)))
		}
	}
	config, _ := json.Marshal(map[string]any{ // text and numbers always encode
		"cluster": cluster, "task": map[string]any{"type": self.GetService(), "index": self.GetRank()},
	})
	return map[string]string{"TF_CONFIG": string(config)}
}

// rankAmong numbers the members through their services, with one named chief or master first. It returns an instance's
// number, and the member that has 0.
func rankAmong(peers []*pb.Peer, self *pb.Instance) (rank string, first *pb.Peer) {
	follows := func(p *pb.Peer) int {
		if p.GetService() == "chief" || p.GetService() == "master" {
			return 0
		}
		return 1
	}
	ordered := slices.SortedStableFunc(slices.Values(peers), func(a, b *pb.Peer) int { return cmp.Compare(follows(a), follows(b)) })
	return strconv.Itoa(slices.IndexFunc(ordered, func(p *pb.Peer) bool { return p.GetInstance() == self.GetId() })), ordered[0]
}

func pyTorch(appID string, self *pb.Instance, peers []*pb.Peer, service spec.Service) map[string]string {
	rank, first := rankAmong(peers, self)
	size := strconv.Itoa(len(peers))
	address := first.GetPlace().GetAddress()
	port := portOf(first, spec.PyTorch)
	return map[string]string{
		// What torchrun would give a single process. If the script runs torchrun, that sets them anew for each of its own.
		"MASTER_ADDR": address, "MASTER_PORT": port, "RANK": rank, "WORLD_SIZE": size, "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1",
		"GROUP_RANK": rank, "GROUP_WORLD_SIZE": size, "ROLE_NAME": "default", "ROLE_RANK": rank, "ROLE_WORLD_SIZE": size,
		"TORCHELASTIC_RUN_ID":             appID,
		"TORCHELASTIC_RESTART_COUNT":      strconv.FormatInt(self.GetRestarts(), 10),
		"TORCHELASTIC_MAX_RESTARTS":       strconv.Itoa(service.MaxRestarts),
		"TORCHELASTIC_USE_AGENT_STORE":    "False", // rank 0 serves the store
		"TORCH_NCCL_ASYNC_ERROR_HANDLING": "1",
		// Lightning's own name for GROUP_RANK.
		"NODE_RANK": rank,
		// torchrun reads its flags from these.
		"PET_MASTER_ADDR": address, "PET_MASTER_PORT": port, "PET_NODE_RANK": rank, "PET_NNODES": size,
		"PET_NPROC_PER_NODE": strconv.Itoa(max(service.Resources.GPUs, 1)),
	}
}

func jax(self *pb.Instance, peers []*pb.Peer, gpus int) map[string]string {
	rank, first := rankAmong(peers, self)
	coordinator := net.JoinHostPort(first.GetPlace().GetAddress(), portOf(first, spec.JAX))
	variables := map[string]string{
		"JAX_COORDINATOR_ADDRESS": coordinator,
		// Left alone, the coordinator listens on every network.
		"JAX_COORDINATOR_BIND_ADDRESS": coordinator,
		// JAX reads no variable for these two, so the script passes them to it.
		"JAX_NUM_PROCESSES": strconv.Itoa(len(peers)), "JAX_PROCESS_ID": rank,
	}
	if gpus > 0 {
		// A container's GPUs are numbered from 0, whichever of the node's they are.
		ids := make([]string, gpus)
		for n := range ids {
			ids[n] = strconv.Itoa(n)
		}
		variables["JAX_LOCAL_DEVICE_IDS"] = strings.Join(ids, ",")
	}
	return variables
}
