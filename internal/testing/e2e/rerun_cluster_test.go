//go:build cluster

package e2e

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func TestReruns(t *testing.T) { rerunScenarios.run(t, simpleUser) }

func TestRerunUsesTheVerySameCode(t *testing.T) {
	s := newStaging(kerberosUser(t).inFolder("project"))
	s.write("result", "old result\n")
	app, _ := s.runToEnd(0, "run", "--memory", "128", s.flag(), "--", "cat", "result")
	s.write("result", "new result\n")
	s.ok("cache", "prune", "--staging-dir", s.root, "--older-than", "1h")
	contains(t, s.ok("rerun", app), "old result")
	contains(t, s.ok("rerun", app, "--fresh"), "new result")

	s.ok("fs", "rm", "-r", s.root+"/cache")
	r := s.exits(2, "rerun", app)
	contains(t, r.stderr, s.dir, "--fresh")
	lacks(t, r.stderr, "submitted")
}

func TestOneRunIDMakesOneApplication(t *testing.T) {
	c := testcluster.Simple(t)
	ran, id := filepath.Join(t.TempDir(), "ran"), rand.Text()
	start := func() *process {
		return clusterUser(t, c).inFolder(rand.Text()).start("run", "--json", "--run-id", id, "--memory", "128", "--", "bash", "-c", "echo ran >> "+ran)
	}
	var all []*process
	for range 6 {
		all = append(all, start())
	}
	apps := map[string]int{}
	collect := func(p *process) {
		r := p.wait()
		if r.code != 0 {
			t.Fatal(r)
		}
		apps[decode[client.Status](t, r.stdout).ID]++
	}
	for _, p := range all {
		collect(p)
	}
	collect(start())
	if len(apps) != 1 || fileText(t, ran) != "ran\n" {
		t.Errorf("%v ran %q", apps, fileText(t, ran))
	}
}

func TestASecretIsStoredNowhere(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c)
	app, secret := testSecrets(t, u)
	awaitAggregation(t, c, app)
	aggregated := hadoop(t, c, "yarn", "logs", "-applicationId", app)
	contains(t, aggregated, "Error: bad ***", "launch_container.sh")
	lacks(t, aggregated, secret)
	u.ok("fs", "get", ".yarnctl/history/"+app, "history")
	files := 0
	must(t, filepath.WalkDir(filepath.Join(u.dir, "history"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
			lacks(t, fileText(t, path), secret)
		}
		return err
	}))
	if files < 2 {
		t.Errorf("the history has %d files", files)
	}
}

func TestASecretSurvivesANewMaster(t *testing.T) {
	c := testcluster.Simple(t)
	secret := "key-" + rand.Text()
	u := clusterUser(t, c)
	app := u.with("API_KEY=" + secret).running(u.oneWorker("secrets: [API_KEY]", `echo "${#API_KEY} letters"; sleep 999`))
	awaitKnownToYARN(t, c, u.awaitRunning(app, 1))
	for _, pid := range c.Processes(app) {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have ended
		lacks(t, string(command), secret)
	}
	killMaster(t, c, app)
	eventually(t, "there is a new master", func() bool { return u.status(app).Attempt == 2 })
	u.ok("scale", app, "w", "2")
	u.awaitLog(app, fmt.Sprintf("[w_1] %d letters", len(secret)))
	lacks(t, strings.Join([]string{u.ok("logs", app, "--master"), u.ok("status", app, "--json")}, ""), secret)
}
