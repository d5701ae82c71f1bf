package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// commandTimeout bounds every command and every wait.
const commandTimeout = 5 * time.Minute

// shell runs commands as the cluster's user.
type shell struct {
	env []string
	// prefix is the words that put a command on another host.
	prefix []string
}

func (s shell) command(ctx context.Context, args ...string) *exec.Cmd {
	args = slices.Concat(s.prefix, args)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.WaitDelay = s.env, time.Second
	return cmd
}

func (s shell) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := s.command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%q: %w\n%s", args, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

// tool is one of the two contestants.
type tool interface {
	name() string
	submit(ctx context.Context, spec string) (app string, err error)
	// ended returns when a client that was already watching saw the final state.
	ended(ctx context.Context, app string) (time.Time, error)
	scale(ctx context.Context, app string, count int) error
	list(ctx context.Context) error
	kill(ctx context.Context, app string) error
	// setWarm starts or stops whatever the tool keeps between commands.
	setWarm(ctx context.Context, warm bool) error
	// isMaster recognises the command line of its application master.
	isMaster(command string) bool
}

// rival is one that takes part in single measures, which know how to run it.
type rival struct {
	tool
	label string
}

func (r rival) name() string { return r.label }

type yarnctl struct {
	shell
	binary string
}

func (yarnctl) name() string { return "yarnctl" }

func (y yarnctl) do(ctx context.Context, args ...string) error {
	_, err := y.run(ctx, append([]string{y.binary}, args...)...)
	return err
}

func (y yarnctl) submit(ctx context.Context, spec string) (string, error) {
	return y.run(ctx, y.binary, "submit", spec)
}

func (y yarnctl) ended(ctx context.Context, app string) (time.Time, error) {
	err := y.do(ctx, "wait", app)
	if err != nil && strings.Contains(err.Error(), "used up its restarts") {
		err = nil
	}
	return time.Now(), err
}

func (y yarnctl) scale(ctx context.Context, app string, count int) error {
	return y.do(ctx, "scale", app, service, fmt.Sprint(count))
}

func (y yarnctl) list(ctx context.Context) error             { return y.do(ctx, "ls") }
func (y yarnctl) kill(ctx context.Context, app string) error { return y.do(ctx, "kill", app) }
func (yarnctl) setWarm(context.Context, bool) error          { return nil }
func (yarnctl) isMaster(command string) bool                 { return strings.HasSuffix(command, "\x00master\x00") }

type skein struct {
	shell
	python string
}

func (skein) name() string { return "Skein" }

func (s skein) cli(ctx context.Context, args ...string) (string, error) {
	return s.run(ctx, append([]string{s.python, "-m", "skein.cli"}, args...)...)
}

func (s skein) submit(ctx context.Context, spec string) (string, error) {
	return s.cli(ctx, "application", "submit", spec)
}

func (s skein) ended(ctx context.Context, app string) (time.Time, error) {
	const poll = `import skein, sys, time
client = skein.Client.from_global_driver()
while client.application_report(sys.argv[1]).final_status == "UNDEFINED":
    time.sleep(0.05)
print(time.time_ns())`
	out, err := s.run(ctx, s.python, "-c", poll, app)
	if err != nil {
		return time.Time{}, err
	}
	return parseStamp(out)
}

func (s skein) scale(ctx context.Context, app string, count int) error {
	_, err := s.cli(ctx, "container", "scale", app, "--service", service, "--number", fmt.Sprint(count))
	return err
}

func (s skein) list(ctx context.Context) error {
	_, err := s.cli(ctx, "application", "ls")
	return err
}

func (s skein) kill(ctx context.Context, app string) error {
	_, err := s.cli(ctx, "application", "kill", app)
	return err
}

func (s skein) setWarm(ctx context.Context, warm bool) error {
	_, err := s.cli(ctx, "driver", map[bool]string{true: "start", false: "stop"}[warm])
	return err
}

func (s skein) stopDriver(ctx context.Context) { _ = s.setWarm(ctx, false) } // there may be none

func (skein) isMaster(command string) bool {
	return strings.Contains(command, "\x00com.anaconda.skein.ApplicationMaster\x00")
}
