//go:build cluster

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func TestUpdates(t *testing.T) { updateScenarios.run(t, simpleUser) }

func TestAnUpdateSurvivesALostMaster(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c).inFolder("project")
	gate := t.TempDir() + "/open"
	u.write("code", "old code\n")
	const fields = `instances: 3, max_restarts: 0, workdir: ., ready: {script: "test -e up"}`
	app := u.running(u.oneWorker(fields, "touch up; sleep 999"))
	u.write("code", "new code\n")
	update := u.start("update", app, u.oneWorker(fields, "cat code; until test -e "+gate+"; do sleep 0.1; done; touch up; sleep 999"), "--settle", "500ms")
	u.awaitLog(app, "new code")
	awaitKnownToYARN(t, c, u.awaitRunning(app, 3))
	killMaster(t, c, app)
	must(t, os.WriteFile(gate, nil, 0o600))
	if r := update.wait(); r.code != 0 {
		t.Fatal(r)
	}
	u.wantVersion(app, 3, 2)
	equal(t, "the attempt", u.status(app).Attempt, 2)
	equal(t, "instances of the new code", strings.Count(u.ok("logs", app), "new code"), 3)
}

func TestAnUpdateThatCannotBePlacedChangesNothing(t *testing.T) {
	u := simpleUser(t)
	path := u.oneWorker("", "sleep 999")
	app := u.running(path)
	contains(t, u.exits(2, "update", app, path, "--set", "services.w.resources.memory=900GiB").stderr, "resources.memory")
	u.wantVersion(app, 1, 1)
}

func TestAMemoryKillIsRetriedWithMore(t *testing.T) {
	u := simpleUser(t)
	// It outlasts the check of its memory only once it has enough.
	const needy = `exec python3 -c 'import os, time; held = b"x" * (300 << 20); time.sleep(999 if int(os.environ["YARNCTL_MEMORY_MB"]) < 320 else 1)'`
	for name, fields := range map[string]string{"a service": "max_restarts: 0", "a task": "tasks: 1"} {
		app, _ := u.runToEnd(0, "run", u.oneWorker(fields+", restart: {max_memory: 1 GiB}", needy), "--set", "services.w.resources.memory=128")
		equal(t, "what "+name+" grew to", u.status(app).Services["w"].GrownMemory, 512)
		contains(t, u.ok("status", app), "ask for 512 MiB")
		contains(t, u.ok("usage", app), "ask for at least 512 MiB from the start")
	}
}
