package verdict

import (
	"strings"
	"testing"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestDasksKillNamesTheSettingOfItsGroup(t *testing.T) {
	exit := &pb.Exit{Code: 1, Tail: &pb.LogTail{Data: []byte(daskNote + daskMemory + " (used 1 GiB, limit 1 GiB)\n")}}
	for service, want := range map[string]string{
		"dask.worker":     "Raise worker_memory (services.dask.worker.resources.memory",
		"dask.worker.big": "Raise add_worker_group's memory (services.dask.worker.big.resources.memory",
	} {
		if got := OfScript(Subject{Service: service}, exit); got.GetCause() != Memory || !strings.HasPrefix(got.GetHint(), want) {
			t.Errorf("for %s: %v", service, got)
		}
	}
	if got := OfScript(Subject{Service: "dask.workers"}, exit); got.GetCause() != Exit {
		t.Errorf("another service was taken for Dask's: %v", got)
	}
}
