package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
)

// patience bounds every command and every wait. It is far above what any takes on an idle machine.
const patience = 3 * time.Minute

// binary is the yarnctl under test, built as for a release.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "yarnctl-e2e")
	if err == nil {
		binary = filepath.Join(dir, "yarnctl")
		build := exec.CommandContext(context.Background(), "go", "build", "-tags=arrow_json_stdlib", "-trimpath", "-ldflags=-s -w", "-o", binary, "../../cmd/yarnctl")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building yarnctl:", err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// user is a shell with yarnctl in it.
type user struct {
	t   *testing.T
	dir string
	env []string
	// flags are added to every command.
	flags []string
}

// newUser returns a user with an empty home and the given variables. Nothing is on their PATH, least of all
// java or yarn.
func newUser(t *testing.T, env ...string) *user {
	t.Helper()
	dir := t.TempDir()
	return &user{t: t, dir: dir, env: append([]string{"HOME=" + dir, "PATH=" + filepath.Join(dir, "empty"), "AWS_EC2_METADATA_DISABLED=true"}, env...)}
}

// localUser returns a user whose every command has --local.
func localUser(t *testing.T) *user {
	t.Helper()
	u := newUser(t, "PATH="+os.Getenv("PATH"))
	u.flags = []string{"--local"}
	return u
}

// with returns the same user with more variables.
func (u *user) with(env ...string) *user {
	other := *u
	other.env = slices.Concat(u.env, env)
	return &other
}

// output collects what a running command prints.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a yarnctl command that has been started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
}

type result struct {
	code           int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%.4000s\nstderr:\n%.4000s", r.code, r.stdout, r.stderr)
}

func (u *user) start(args ...string) *process {
	u.t.Helper()
	// Not the test's context, which has ended by the time that cleanups run commands.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	u.t.Cleanup(cancel)
	p := &process{t: u.t, cmd: exec.CommandContext(ctx, binary, slices.Concat(u.flags, args)...)}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = u.dir, u.env, &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	return p
}

func (p *process) wait() result {
	p.t.Helper()
	err := p.cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		p.t.Fatal(err)
	}
	r := result{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
	for _, trace := range []string{"goroutine 1 [", "\tat org.apache"} {
		if strings.Contains(r.stderr, trace) {
			p.t.Errorf("%q showed a stack trace: %v", p.cmd.Args[1:], r)
		}
	}
	return r
}

func (u *user) run(args ...string) result {
	u.t.Helper()
	return u.start(args...).wait()
}

// exits runs a command that must end with the given code.
func (u *user) exits(code int, args ...string) result {
	u.t.Helper()
	r := u.run(args...)
	if r.code != code {
		u.t.Fatalf("yarnctl %q should exit with %d, but: %v", args, code, r)
	}
	return r
}

// ok runs a command that must succeed, and returns its standard output.
func (u *user) ok(args ...string) string {
	u.t.Helper()
	return u.exits(0, args...).stdout
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// write saves a file in the user's folder and returns its path.
func (u *user) write(name, content string) string {
	u.t.Helper()
	path := filepath.Join(u.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		u.t.Fatal(err)
	}
	return path
}

// spec saves a spec, formatted as by fmt.Sprintf if there are arguments.
func (u *user) spec(text string, args ...any) string {
	u.t.Helper()
	if len(args) > 0 {
		text = fmt.Sprintf(text, args...)
	}
	return u.write("spec.yaml", text)
}

// submit submits a spec file, and kills the application at the end of the test.
func (u *user) submit(path string, flags ...string) string {
	u.t.Helper()
	return u.own(strings.TrimSpace(u.ok(append([]string{"submit", path}, flags...)...)))
}

// own kills an application at the end of the test, and shows its state if the test failed.
func (u *user) own(app string) string {
	u.t.Cleanup(func() {
		if u.t.Failed() {
			u.t.Logf("%s%s%s", u.run("status", app).stdout, u.run("ps", app).stdout, u.run("logs", app, "--master").stdout)
		}
		u.run("kill", app)
	})
	return app
}

// running submits a spec file and waits until it runs.
func (u *user) running(path string, flags ...string) string {
	u.t.Helper()
	app := u.submit(path, flags...)
	u.ok("wait", app, "--for", "running")
	return app
}

func (u *user) status(app string) client.Status {
	u.t.Helper()
	return decode[client.Status](u.t, u.ok("status", app, "--json"))
}

func (u *user) ps(app string) []client.Instance {
	u.t.Helper()
	return decode[[]client.Instance](u.t, u.ok("ps", app, "--json"))
}

// inState returns an application's instances in one state.
func (u *user) inState(app string, state client.InstanceState) []client.Instance {
	u.t.Helper()
	return slices.DeleteFunc(u.ps(app), func(i client.Instance) bool { return i.State != state })
}

// awaitRunning waits until exactly that many instances run, and returns them.
func (u *user) awaitRunning(app string, count int) []client.Instance {
	u.t.Helper()
	var running []client.Instance
	eventually(u.t, fmt.Sprintf("%d instances run", count), func() bool {
		running = u.inState(app, client.InstanceRunning)
		return len(running) == count
	})
	return running
}

// awaitLog waits until an application's logs hold the text.
func (u *user) awaitLog(app, text string) {
	u.t.Helper()
	eventually(u.t, fmt.Sprintf("the logs hold %q", text), func() bool { return strings.Contains(u.run("logs", app).stdout, text) })
}

// failure waits for an application to fail, and returns its status.
func (u *user) failure(app string) client.Status {
	u.t.Helper()
	status := decode[client.Status](u.t, u.exits(1, "wait", app, "--json").stdout)
	if status.Verdict == nil {
		u.t.Fatalf("there is no verdict in %+v", status)
	}
	return status
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}
