package agents

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// variablesOf returns the variables of each instance of a spec, all of which are told of all.
func variablesOf(t *testing.T, text string) map[string]map[string]string {
	t.Helper()
	s, err := spec.Parse([]byte(text), spec.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var peers []*pb.Peer
	for _, name := range slices.Sorted(maps.Keys(s.Services)) {
		for rank := range int32(*s.Services[name].Instances) {
			place := &pb.Place{Address: fmt.Sprint("10.0.0.", len(peers)), Ports: map[string]int32{string(s.Framework): 7000 + rank}}
			if name == "ps" {
				place.Address = "fd00::1"
			}
			peers = append(peers, &pb.Peer{Instance: fmt.Sprint(name, "_", rank), Service: name, Rank: rank, Place: place})
		}
	}
	all := map[string]map[string]string{}
	for _, p := range peers {
		self := &pb.Instance{Id: p.GetInstance(), Service: p.GetService(), Rank: p.GetRank(), Restarts: 1}
		all[p.GetInstance()] = frameworkVariables("application_1_0001", s.Framework, s.Services, self, peers)
	}
	return all
}

func TestTensorFlow(t *testing.T) {
	all := variablesOf(t, `
framework: tensorflow
services:
  board: &s {script: x, resources: {memory: 1, vcores: 1}}
  chief: *s
  evaluator: *s
  ps: *s
  worker: {<<: *s, instances: 2}
`)
	const rest = `"ps":["[fd00::1]:7000"],"worker":["10.0.0.4:7000","10.0.0.5:7001"]}`
	for instance, want := range map[string]string{
		"board_0":     "",
		"worker_1":    `{"cluster":{"chief":["10.0.0.1:7000"],` + rest + `,"task":{"index":1,"type":"worker"}}`,
		"evaluator_0": `{"cluster":{"chief":["10.0.0.1:7000"],"evaluator":["10.0.0.2:7000"],` + rest + `,"task":{"index":0,"type":"evaluator"}}`,
	} {
		if got := all[instance]["TF_CONFIG"]; got != want {
			t.Errorf("%s has %s", instance, got)
		}
	}
}

func TestPyTorch(t *testing.T) {
	all := variablesOf(t, `
framework: pytorch
services:
  board: {script: x, resources: {memory: 1, vcores: 1}}
  helper: {script: x, resources: {memory: 1, vcores: 1, gpus: 4}, gang: true, instances: 2, max_restarts: 5}
  master: {script: x, resources: {memory: 1, vcores: 1}, gang: true}
`)
	want := map[string]string{
		"MASTER_ADDR": "10.0.0.3", "MASTER_PORT": "7000", "RANK": "2", "WORLD_SIZE": "3", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1",
		"GROUP_RANK": "2", "GROUP_WORLD_SIZE": "3", "ROLE_NAME": "default", "ROLE_RANK": "2", "ROLE_WORLD_SIZE": "3", "NODE_RANK": "2",
		"TORCHELASTIC_RUN_ID": "application_1_0001", "TORCHELASTIC_RESTART_COUNT": "1", "TORCHELASTIC_MAX_RESTARTS": "5",
		"TORCHELASTIC_USE_AGENT_STORE": "False", "TORCH_NCCL_ASYNC_ERROR_HANDLING": "1",
		"PET_MASTER_ADDR": "10.0.0.3", "PET_MASTER_PORT": "7000", "PET_NODE_RANK": "2", "PET_NNODES": "3", "PET_NPROC_PER_NODE": "4",
	}
	if diff := cmp.Diff(want, all["helper_1"]); diff != "" || all["master_0"]["RANK"] != "0" || all["board_0"] != nil {
		t.Errorf("got %v\n%s", all, diff)
	}
}

func TestJAX(t *testing.T) {
	all := variablesOf(t, `
framework: jax
services:
  ps: {script: x, resources: {memory: 1, vcores: 1}}
  worker: {script: x, resources: {memory: 1, vcores: 1, gpus: 2}, instances: 2}
`)
	const coordinator = "[fd00::1]:7000"
	want := map[string]string{
		"JAX_COORDINATOR_ADDRESS": coordinator, "JAX_COORDINATOR_BIND_ADDRESS": coordinator, "JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "0",
	}
	if diff := cmp.Diff(want, all["ps_0"]); diff != "" {
		t.Error(diff)
	}
	want["JAX_PROCESS_ID"] = "2"
	want["JAX_LOCAL_DEVICE_IDS"] = "0,1"
	if diff := cmp.Diff(want, all["worker_1"]); diff != "" {
		t.Error(diff)
	}
}
