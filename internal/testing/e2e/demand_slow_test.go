//go:build cluster && slow

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// twoServices saves a spec of the services a and b, with their other fields in YAML's flow style.
func (u *user) twoServices(a, b string) string {
	u.t.Helper()
	return u.spec("master: {resources: {memory: 256, vcores: 1}}\nservices: {a: {script: sleep 999, %s}, b: {script: sleep 999, %s}}", a, b)
}

func sized(instances, memory int) string {
	return fmt.Sprintf("instances: %d, resources: {memory: %d, vcores: 1}", instances, memory)
}

func (u *user) awaitCounts(app string, a, b int) {
	u.t.Helper()
	eventually(u.t, fmt.Sprintf("%d of a and %d of b run", a, b), func() bool {
		services := u.status(app).Services
		return services["a"].Running == a && services["b"].Running == b
	})
}

func (u *user) awaitReason(app, reason string) {
	u.t.Helper()
	eventually(u.t, "it waits because "+reason, func() bool { return strings.Contains(u.status(app).WaitingReason, reason) })
}

// schedulerMetrics are the figures by which a cluster is scaled.
type schedulerMetrics struct {
	AllocatedMB, PendingMB, ReservedMB int
	// Containers are those on all nodes. The other figures leave out the nodes with a label.
	Containers int `json:"totalAllocatedContainersAcrossPartition"`
}

func awaitMetrics(t *testing.T, c *testcluster.Cluster, what string, hold func(schedulerMetrics) bool) {
	t.Helper()
	_, rest, _ := strings.Cut(fileText(t, filepath.Join(c.ConfDir(), "yarn-site.xml")), "yarn.resourcemanager.webapp.address</name><value>")
	address, _, _ := strings.Cut(rest, "<")
	eventually(t, what, func() bool {
		_, body, _ := strings.Cut(browse(t, "http://"+address+"/ws/v1/cluster/metrics"), "\n")
		var reply struct{ ClusterMetrics schedulerMetrics }
		must(t, json.Unmarshal([]byte(body), &reply))
		return hold(reply.ClusterMetrics)
	})
}

// onEmptyCluster returns a user once earlier applications have let go of everything.
func onEmptyCluster(t *testing.T, c *testcluster.Cluster) *user {
	t.Helper()
	awaitMetrics(t, c, "the cluster is empty", func(m schedulerMetrics) bool { return m.Containers == 0 && m.AllocatedMB == 0 && m.PendingMB == 0 })
	return clusterUser(t, c)
}

func administer(t *testing.T, c *testcluster.Cluster, args ...string) {
	t.Helper()
	_, err := c.RunAsAdmin(t.Context(), "yarn", append([]string{"rmadmin"}, args...)...)
	must(t, err)
}

func decommission(t *testing.T, c *testcluster.Cluster, node testcluster.Node) {
	t.Helper()
	must(t, os.WriteFile(c.ExcludeFile(), []byte(node.Host+"\n"), 0o600))
	administer(t, c, "-refreshNodes")
}

func recommission(t *testing.T, c *testcluster.Cluster, node testcluster.Node) {
	t.Helper()
	must(t, os.WriteFile(c.ExcludeFile(), nil, 0o600))
	administer(t, c, "-refreshNodes")
	must(t, c.Restart(t.Context(), node.Daemon))
}

func (u *user) wantUnschedulable(app string, parts ...string) {
	u.t.Helper()
	status := u.failure(app)
	contains(u.t, status.Diagnostics, parts...)
	if status.Verdict.Cause != client.CauseUnschedulable || status.Verdict.Service != "a" {
		u.t.Errorf("verdict %+v", status.Verdict)
	}
}

func TestRequestsToTheCapacityScheduler(t *testing.T) {
	const root = "yarn.scheduler.capacity.root."
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, MemoryMB: 4096, Recovery: true, Settings: map[string]string{
		"yarn.node-labels.enabled": "true", "yarn.node-labels.fs-store.root-dir": "file://" + t.TempDir(),

		root + "fruit.apples.maximum-capacity":                      "50",
		root + "fruit.apples.user-limit-factor":                     "10",
		root + "fruit.oranges.maximum-allocation-mb":                "512",
		root + "accessible-node-labels.core.capacity":               "100",
		root + "fruit.accessible-node-labels.core.capacity":         "100",
		root + "fruit.bananas.accessible-node-labels.core.capacity": "100",
		root + "fruit.bananas.default-node-label-expression":        "core",
	}})
	first, second := c.Nodes()[0], c.Nodes()[1]

	t.Run("a large instance waits and small ones run", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(2, 4096), sized(3, 512)))
		u.awaitCounts(app, 1, 3)
		u.awaitReason(app, "no node has 4096 MiB free")
		awaitMetrics(t, c, "the large one is pending", func(m schedulerMetrics) bool { return m.PendingMB == 4096 })
		u.ok("scale", app, "b", "5")
		u.awaitCounts(app, 1, 5)
		running := u.inState(app, client.InstanceRunning)
		u.ok("kill", app, running[slices.IndexFunc(running, func(i client.Instance) bool { return i.Service == "a" })].ID)
		eventually(t, "the one that waited runs", func() bool {
			a := u.status(app).Services["a"]
			return a.Running == 1 && a.Pending == 0
		})
		awaitMetrics(t, c, "nothing is pending", func(m schedulerMetrics) bool { return m.PendingMB == 0 })
	})
	t.Run("a reserved node is given up", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(3, 2304), sized(0, 768)))
		u.awaitCounts(app, 2, 0)
		awaitMetrics(t, c, "a node is reserved", func(m schedulerMetrics) bool { return m.ReservedMB > 0 })
		u.ok("scale", app, "b", "4")
		u.awaitCounts(app, 2, 4)
		awaitMetrics(t, c, "the large one is pending", func(m schedulerMetrics) bool { return m.PendingMB == 2304 })
	})
	t.Run("the queue has headroom only for the small ones", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(2, 2048), sized(3, 256)), "--set", "queue=apples")
		u.awaitCounts(app, 1, 3)
		u.awaitReason(app, "headroom")
	})
	t.Run("the queue's own largest container is final", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.running(u.twoServices(sized(0, 1024), sized(0, 128)))
		ctx, handle := throughGo(t, c, app)
		must(t, handle.Move(ctx, "oranges"))
		u.ok("scale", app, "a", "1")
		u.wantUnschedulable(app, "YARN refuses", "the queue allows no such container", "memory:512")
	})

	// From here on no master runs on the second node, unless its queue says so.
	administer(t, c, "-addToClusterNodeLabels", "core(exclusive=false),gone")
	administer(t, c, "-replaceLabelsOnNode", second.Host+"=core")

	t.Run("a shared label's node counts", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(2, 3072)+fmt.Sprintf(", nodes: [%q]", second.Host), sized(0, 128)))
		u.awaitCounts(app, 1, 0)
		u.awaitReason(app, "no node among "+second.Host+" has 3072 MiB free")
	})
	t.Run("the queue's default label applies", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(2, 3072), sized(3, 128)), "--set", "queue=bananas")
		u.awaitReason(app, "no node with the label core has 3072 MiB free")
		u.awaitCounts(app, 1, 3)
	})
	t.Run("an unknown label is final", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.running(u.twoServices(sized(0, 128)+", node_label: gone", sized(0, 128)))
		administer(t, c, "-removeFromClusterNodeLabels", "gone")
		u.ok("scale", app, "a", "1")
		u.wantUnschedulable(app, "YARN refuses", "gone")
	})
	t.Run("the largest node leaves and comes back", func(t *testing.T) {
		administer(t, c, "-updateNodeResource", first.Address, "2048", "64")
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(1, 3072), sized(0, 128)))
		u.awaitCounts(app, 1, 0)
		decommission(t, c, second)
		u.awaitReason(app, "YARN refuses the request until one joins")
		u.ok("scale", app, "b", "2")
		u.awaitCounts(app, 0, 2)
		u.ok("scale", app, "b", "0")
		awaitMetrics(t, c, "only the master is left", func(m schedulerMetrics) bool { return m.AllocatedMB == 256 })

		gang := u.twoServices(sized(2, 1024)+", gang: true", sized(0, 128))
		u.wantUnschedulable(u.submit(gang, "--set", "start_timeout=20s"), "the gang was not whole", "no node has 1024 MiB free")
		patient := u.submit(gang)
		u.awaitReason(patient, "no node has 1024 MiB free")
		awaitMetrics(t, c, "the missing member is pending", func(m schedulerMetrics) bool { return m.PendingMB == 1024 })

		recommission(t, c, second)
		u.awaitCounts(app, 1, 0)
		u.awaitCounts(patient, 2, 0)
		if failures := u.status(app).Services["a"].Failures; failures != 0 {
			t.Errorf("%d failures were charged", failures)
		}
	})
	t.Run("the configured maximum is final", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.running(u.twoServices(sized(0, 2048), sized(0, 128)))
		site := filepath.Join(c.Dir(), "rm1", "conf", "yarn-site.xml")
		lower := siteProperties(map[string]string{"yarn.scheduler.maximum-allocation-mb": "1024"}) + "</configuration>"
		must(t, os.WriteFile(site, []byte(strings.Replace(fileText(t, site), "</configuration>", lower, 1)), 0o600))
		must(t, c.Restart(t.Context(), "rm1"))
		u.ok("scale", app, "a", "1")
		u.wantUnschedulable(app, "a asks for: Invalid resource request", "configured maximum allocation=<memory:1024")
	})
}

// Only the second node has a GPU, and only the first has room for a master.
func TestRequestsToTheFairScheduler(t *testing.T) {
	queues := newUser(t).write("fair-scheduler.xml", `<allocations>
  <queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
  <queue name="default"/>
  <queue name="plain"><maxResources>memory-mb=4096, vcores=64, yarn.io/gpu=0</maxResources></queue>
</allocations>`)
	c := testcluster.Start(t, testcluster.Options{
		Fair: true, Nodes: 2, MemoryMB: 4096, GPUs: 1, Settings: map[string]string{"yarn.scheduler.fair.allocation.file": queues},
		DaemonSettings: map[string]map[string]string{
			"nm1": {"yarn.nodemanager.resource-type.yarn.io/gpu": "0"},
			"nm2": {"yarn.nodemanager.resource.memory-mb": "128"},
		},
	})
	const oneGPU = "instances: 1, resources: {memory: 128, vcores: 1, gpus: 1}"

	t.Run("a large instance waits and small ones run", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(sized(2, 2048), sized(0, 512)))
		u.awaitReason(app, "no node has 2048 MiB and 1 vcores free")
		u.ok("scale", app, "b", "3")
		u.awaitCounts(app, 1, 3)
		awaitMetrics(t, c, "the large one is pending", func(m schedulerMetrics) bool { return m.PendingMB == 2048 })
	})
	t.Run("a queue with no GPUs is final", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(oneGPU, sized(1, 256)), "--set", "queue=plain")
		u.awaitReason(app, "has 0 amount of resource")
		u.wantUnschedulable(app, "the queue allows no such container", "root.plain")
	})
	t.Run("the only GPU leaves and comes back", func(t *testing.T) {
		u := onEmptyCluster(t, c)
		app := u.submit(u.twoServices(oneGPU, sized(0, 256)))
		u.awaitCounts(app, 1, 0)
		decommission(t, c, c.Nodes()[1])
		u.awaitReason(app, "1 GPUs, and YARN refuses the request until one joins")
		u.ok("scale", app, "b", "1")
		u.awaitCounts(app, 0, 1)
		contains(t, u.exits(0, "plan", u.twoServices(oneGPU, sized(0, 256))).stderr, "1 GPUs")
		recommission(t, c, c.Nodes()[1])
		u.awaitCounts(app, 1, 1)
	})
}
