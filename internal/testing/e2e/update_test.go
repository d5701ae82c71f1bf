package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/pause"
)

var updateScenarios = scenarios{
	"no request fails":              testUpdateUnderRequests,
	"services, counts and refusals": testUpdateOfServices,
	"a version that is never ready": testUpdateThatIsNeverReady,
	"a gang changes as a whole":     testUpdateOfAGang,
}

func TestLocalUpdates(t *testing.T) { updateScenarios.run(t, localUser) }

// traffic makes one request after another, each on a new connection, and counts the answers and the errors.
type traffic struct {
	mu      sync.Mutex
	answers map[string]int
	errors  []error
}

func (u *user) beginTraffic(app, target string) (seen *traffic, stop func()) {
	forwarder := u.start("forward", app, target)
	eventually(u.t, "it listens", func() bool { return strings.HasSuffix(forwarder.stdout.String(), "\n") })
	url := "http://" + strings.TrimSpace(forwarder.stdout.String())
	ctx, cancel := context.WithCancel(context.Background())
	seen = &traffic{answers: map[string]int{}}
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			for pause.Sleep(ctx, 20*time.Millisecond) == nil {
				seen.request(url)
			}
		})
	}
	stop = func() {
		cancel()
		callers.Wait()
	}
	u.t.Cleanup(stop)
	return seen, stop
}

func (t *traffic) request(url string) {
	var body []byte
	response, err := (&http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err == nil {
		body, err = io.ReadAll(response.Body)
		response.Body.Close()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.errors = append(t.errors, err)
	} else {
		t.answers[string(body)]++
	}
}

// instancesOf counts those that have answered with a model.
func (t *traffic) instancesOf(model string) (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for answer := range t.answers {
		if strings.HasPrefix(answer, model+" ") {
			count++
		}
	}
	return count
}

func (u *user) wantVersion(app string, count, version int) {
	u.t.Helper()
	for _, instance := range u.awaitRunning(app, count) {
		equal(u.t, "the version of "+instance.ID, instance.Version, version)
	}
	status := u.status(app)
	equal(u.t, "the version in force", status.Version, version)
	for name, service := range status.Services {
		equal(u.t, "the failures charged to "+name, service.Failures, 0)
	}
}

func testUpdateUnderRequests(t *testing.T, u *user) {
	u = u.inExample("serve")
	app := u.running("spec.yaml")
	contains(t, u.exits(2, "forward", app, "api:htpp").stderr, `no port named "htpp"`)
	seen, stop := u.beginTraffic(app, "api:http")
	eventually(t, "all three answer", func() bool { return seen.instancesOf("v1") == 3 })
	update := func(code int, model string, flags ...string) result {
		return u.exits(code, append([]string{"update", app, "spec.yaml", "--settle", "500ms", "--set", "services.api.env.MODEL=" + model}, flags...)...)
	}
	contains(t, update(0, "v1").stderr, "nothing differs")
	contains(t, update(0, "v2", "--dry-run").stdout, "env.MODEL")
	u.wantVersion(app, 3, 1)

	update(0, "v2")
	u.wantVersion(app, 3, 2)
	eventually(t, "all three answer anew", func() bool { return seen.instancesOf("v2") == 3 })
	contains(t, update(1, "broken").stderr, "rolled back", "there is no model broken")
	u.wantVersion(app, 3, 2)
	contains(t, u.ok("status", app), "to version 3, rolled back")
	contains(t, u.ok("events", app), "version 2", "version 3")
	contains(t, u.ok("ps", app), "http=")
	contains(t, u.ok("spec", app), "MODEL: v2")

	before := seen.instancesOf("v2")
	u.ok("restart", app, "api", "--settle", "0", "--parallel", "2")
	u.wantVersion(app, 3, 2)
	eventually(t, "their replacements answer", func() bool { return seen.instancesOf("v2") >= before+3 })
	stop()
	if len(seen.errors) > 0 {
		t.Errorf("%d requests failed, the first with %v", len(seen.errors), seen.errors[0])
	}
}

func testUpdateOfServices(t *testing.T, u *user) {
	u = u.inFolder("project")
	u.write("greeting", "old code\n")
	const service = `  %s: {instances: %d, resources: {memory: %d, vcores: 1}, stop: {grace: 1s}, script: "cat greeting; sleep 999"}` + "\n"
	save := func(services ...string) string {
		return u.write("../spec.yaml", "workdir: project\nservices:\n"+strings.Join(services, ""))
	}
	app := u.running(save(fmt.Sprintf(service, "a", 1, 128), fmt.Sprintf(service, "gone", 1, 128)))
	u.write("greeting", "new code\n")
	path := save(fmt.Sprintf(service, "a", 2, 640), fmt.Sprintf(service, "added", 1, 128))
	contains(t, u.exits(2, "update", app, path, "--set", "name=other", "--set", "max_attempts=7").stderr, "name", "max_attempts")
	u.wantVersion(app, 2, 1)

	contains(t, u.ok("update", app, path, "--settle", "0"), "resources.memory", "instances", "workdir", "added", "removed")
	u.wantVersion(app, 3, 2)
	for _, instance := range u.inState(app, client.InstanceRunning) {
		u.awaitLog(app, "["+instance.ID+"] new code")
	}
	if _, left := u.status(app).Services["gone"]; left {
		t.Error("the removed service is still listed")
	}
}

func testUpdateThatIsNeverReady(t *testing.T, u *user) {
	shared := u.sharedFolder()
	const fields = `instances: 2, max_restarts: 0, ready: {script: "test -e up", timeout: %s}`
	app := u.running(u.oneWorker(fmt.Sprintf(fields, "1m"), "touch up; sleep 999"))
	path := u.oneWorker(fmt.Sprintf(fields, "5s"), "touch "+shared+"/begun; sleep 999")
	first := u.start("update", app, path)
	eventually(t, "the new version has begun", func() bool { return u.status(app).Update != nil })
	contains(t, u.exits(2, "restart", app, "w").stderr, "under way")
	r := first.wait()
	equal(t, "the exit code", r.code, 1)
	contains(t, r.stderr, "rolled back", "ready")
	u.wantVersion(app, 2, 1)
}

func testUpdateOfAGang(t *testing.T, u *user) {
	shared := u.sharedFolder()
	version := func(name string) string {
		return u.oneWorker("gang: true, instances: 2", fmt.Sprintf(
			`trap 'echo "stop %s" >> %s/order; exit' TERM; echo "start %[1]s" >> %[2]s/order; sleep 999 & wait`, name, shared))
	}
	app := u.running(version("old"))
	eventually(t, "both have started", func() bool { return linesIn(t, shared+"/order")["start old"] == 2 })
	u.ok("update", app, version("new"), "--settle", "500ms")
	u.wantVersion(app, 2, 2)
	eventually(t, "both have started anew", func() bool { return linesIn(t, shared+"/order")["start new"] == 2 })
	equal(t, "the order", u.read("shared/order"), "start old\nstart old\nstop old\nstop old\nstart new\nstart new\n")
}
