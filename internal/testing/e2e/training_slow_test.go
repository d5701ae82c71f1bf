//go:build cluster && slow

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// Each node is a host with an address of its own, so a rank that took another's, or loopback, would fail.
func TestTrainingAcrossHosts(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Hosts: true})
	// Only the test's own Unix user can read the folders that hold the frameworks.
	onLaptop := func(t *testing.T) *user {
		t.Helper()
		u := clusterUser(t, c).inFolder("example")
		u.program = append(c.Enter(testcluster.Laptop, "root"), "/usr/bin/env", "--chdir="+u.dir, binary)
		return u
	}
	// A node has 8 GiB, which cannot hold all the ranks at these sizes.
	t.Run("jax", func(t *testing.T) {
		u := onLaptop(t)
		u.with("VIRTUAL_ENV="+u.example("jax")).trains(2, "5 GiB")
	})
	t.Run("lightning", func(t *testing.T) {
		u := onLaptop(t)
		u.with("CONDA_PREFIX="+u.example("lightning")).trains(2, "5 GiB")
	})
	t.Run("deeplearning4j", func(t *testing.T) { testDeeplearning4j(t, onLaptop(t)) })
}

// trains runs an example, and checks that its ranks learn on two nodes and end with equal weights.
func (u *user) trains(ranks int, memory string) (app, logs string) {
	u.t.Helper()
	app = u.submit("spec.yaml", "--set", "services.worker.resources.memory="+memory)
	u.ok("wait", app)
	logs = u.ok("logs", app)
	instances := u.ps(app)
	addresses := map[string]bool{}
	for _, i := range instances {
		addresses[i.Address] = true
	}
	if len(instances) != ranks || len(addresses) != 2 {
		u.t.Errorf("want %d instances on two hosts: %+v", ranks, instances)
	}
	var weights []string
	for rank := range ranks {
		prefix := fmt.Sprintf(`\[worker_%d\] rank %[1]d `, rank)
		losses := numbersAfter(u.t, fmt.Sprintf(`%sof %d: epoch \d loss `, prefix, ranks), logs)
		if len(losses) != 5 || losses[4] > losses[0]*0.75 {
			u.t.Errorf("the loss of rank %d should fall by a quarter over 5 epochs: %v", rank, losses)
		}
		if match := regexp.MustCompile(prefix + `has the weights (\w{16})\n`).FindStringSubmatch(logs); match != nil {
			weights = append(weights, match[1])
		}
	}
	// Each rank has its own data, so only sharing can make them equal.
	if len(weights) != ranks || len(slices.Compact(slices.Clone(weights))) != 1 {
		u.t.Errorf("every rank should end with the same weights: %v", weights)
	}
	return app, logs
}

func testDeeplearning4j(t *testing.T, u *user) {
	u.prepare(`mkdir lib; cp "$1"/*.jar lib`, u.example("deeplearning4j"))
	app, logs := u.trains(3, "3 GiB")
	for _, i := range u.ps(app) {
		contains(t, logs, fmt.Sprintf("rank %d listens on aeron:udp?endpoint=%s:%d\n", i.Rank, i.Address, i.Ports["aeron"]))
	}

	// The usual mistake: a worker binds the address of the root's host.
	u.prepare(`sed -i 's/own=$YARNCTL_ADDRESS/own=${YARNCTL_PEERS_WORKER%%,*}/' spec.yaml`)
	app = u.submit("spec.yaml", "--set", "services.worker.instances=2", "--set", "services.worker.resources.memory=5 GiB")
	u.exits(1, "wait", app)
	verdict := u.status(app).Verdict
	contains(t, verdict.Message, "worker_1", "Cannot assign requested address")
	contains(t, verdict.Hint, "bind its own, $YARNCTL_ADDRESS")
}
