package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

func TestLocalControl(t *testing.T)   { testControl(t, localUser(t)) }
func TestLocalInterrupt(t *testing.T) { testInterrupt(t, localUser(t)) }
func TestLocalKill(t *testing.T)      { testKill(t, localUser(t)) }

func TestLocalHelloExample(t *testing.T) {
	path, _ := filepath.Abs("../../examples/hello/spec.yaml")
	contains(t, localUser(t).ok("run", path), "[greeter_0] Hello from greeter_0, rank 0 of 2", "[greeter_1] Hello from greeter_1, rank 1 of 2")
}

func TestLocalFilesAreCopies(t *testing.T) {
	u := localUser(t)
	original := u.write("my data $1.txt", "original\n")
	u.write("tree/sub/leaf.txt", "leaf\n")
	got := u.ok("run", u.spec(`
services:
  reader:
    resources: {memory: 128, vcores: 1}
    files: {data.txt: my data $1.txt, tree: tree}
    script: cat data.txt tree/sub/leaf.txt; chmod u+w data.txt; echo changed > data.txt
`))
	if content, _ := os.ReadFile(original); got != "[reader_0] original\n[reader_0] leaf\n" || string(content) != "original\n" {
		t.Errorf("printed %q, and the original holds %q", got, content)
	}
	contains(t, u.exits(2, "run", "spec.yaml", "--set", "services.reader.files.tree=gone").stderr, "services.reader.files.tree", "does not exist")
}

func TestLocalVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		fields string
		cause  client.Cause
		says   []string
	}{
		"command not found": {`script: pyhton train.py`, "exit", []string{"exit code 127", "The node has no pyhton"}},
		"signal":            {`script: kill -SEGV $$`, "exit", []string{"killed by SIGSEGV", "Native code crashed"}},
		"wrong CPU":         {`script: printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\363\0\0\0\0\0' > tool; chmod +x tool; ./tool`, "exit", []string{"another CPU"}},
		"fatal code":        {"script: exit 2\n    max_restarts: -1\n    restart: {fatal_exit_codes: [2]}", "exit", []string{"fatal_exit_codes"}},
		"own process group": {`script: trap '' TERM; kill 0; exit 9`, "exit", []string{"exit code 9"}},
		"damaged archive":   {"script: 'true'\n    max_restarts: -1\n    files: {env: bad.tar.gz}", "localization", []string{"no restart can cure it", "bad.tar.gz is damaged"}},
		"huge variable":     {"script: 'true'\n    env: {" + manyVariables() + "}", "launch", []string{"too large"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := localUser(t)
			u.write("bad.tar.gz", "not an archive")
			status := u.failure(u.submit(u.spec("services:\n  job:\n    resources: {memory: 128, vcores: 1}\n    " + c.fields)))
			if status.Verdict.Cause != c.cause || status.Services["job"].Failures != 1 {
				t.Errorf("status %+v with verdict %+v", status, status.Verdict)
			}
			contains(t, status.Diagnostics, c.says...)
		})
	}
}

// manyVariables is more in all than a process may be given, though each alone is allowed.
func manyVariables() string {
	pairs := []string{"V0: &v " + strings.Repeat("x", 100_000)}
	for n := 1; n < 30; n++ {
		pairs = append(pairs, fmt.Sprintf("V%d: *v", n))
	}
	return strings.Join(pairs, ", ")
}

func TestLocalStopKillsWhatIgnoresIt(t *testing.T) {
	u := localUser(t)
	app := u.running(u.spec(`
services:
  stubborn:
    resources: {memory: 128, vcores: 1}
    stop: {grace: 200ms}
    script: |
      trap '' TERM
      (sleep 1000 & echo "pid $!")
      sleep 1000
`))
	u.awaitLog(app, "pid ")
	orphan, _ := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(u.ok("logs", app, "stubborn_0"), "pid ")))
	u.ok("stop", app)
	if instance := u.ps(app)[0]; instance.State != client.InstanceKilled || *instance.ExitCode != 137 {
		t.Errorf("instance %+v", instance)
	}
	if orphan == 0 || syscall.Kill(orphan, 0) == nil {
		t.Errorf("the orphan %d is still there", orphan)
	}
}

func TestLocalScriptMaySignalItsOwnGroup(t *testing.T) {
	u := localUser(t)
	saved := filepath.Join(u.dir, "saved")
	u.ok("run", u.spec(`
services:
  job:
    resources: {memory: 128, vcores: 1}
    outputs: {result.txt: "file://%s"}
    script: trap exit TERM; trap 'kill 0' EXIT; echo 42 > result.txt
`, saved))
	if found, _ := exec.Command("grep", "-r", "42", saved).Output(); len(found) == 0 {
		t.Error("its output was not saved")
	}
}

func TestLocalTimeouts(t *testing.T) {
	u := localUser(t)
	status := decode[client.Status](t, u.exits(4, "run", "--json", "--timeout", "2s", u.spec(sleeper)).stdout)
	if status.FinalStatus != client.Killed {
		t.Errorf("run --timeout left %+v", status)
	}
	if v := u.failure(u.submit("spec.yaml", "--set", "timeout=300ms")).Verdict; v.Cause != client.CauseTimeout {
		t.Errorf("verdict %+v", v)
	}
}

func TestLocalRunStopsOnlyWhenItsReaderGoes(t *testing.T) {
	u := localUser(t)
	run := u.start("run", u.spec(sleeper), "--set", "services.sleeper.script=echo awake; until test -e "+u.dir+"/done; do sleep 0.1; done")
	eventually(t, "the script runs", func() bool { return strings.Contains(run.stdout.String(), "awake") })
	// A write to a connection that has broken raises the same signal.
	if err := run.cmd.Process.Signal(syscall.SIGPIPE); err != nil {
		t.Fatal(err)
	}
	u.write("done", "")
	if r := run.wait(); r.code != 0 {
		t.Errorf("after SIGPIPE: %v", r)
	}

	piped := exec.Command("bash", "-c", `"$0" run --local spec.yaml --set name=piped --set 'services.sleeper.script=while echo more; do sleep 0.1; done' | head -n 1`, binary)
	piped.Dir, piped.Env = u.dir, u.env
	if out, err := piped.Output(); err != nil || string(out) != "[sleeper_0] more\n" {
		t.Errorf("piped into head: %q, %v", out, err)
	}
	if status := u.status(u.own("piped")); status.FinalStatus != client.Killed {
		t.Errorf("status %+v", status)
	}
}

func TestLocalLogIsRawForOneInstance(t *testing.T) {
	u := localUser(t)
	app := u.submit(u.spec(sleeper), "--set", `services.sleeper.script=printf '\377\0a\r\n\n'; head -c 200000 /dev/zero | tr '\0' x`)
	u.ok("wait", app)
	if got := u.ok("logs", app, "sleeper_0"); got != "\xff\x00a\r\n\n"+strings.Repeat("x", 200_000) {
		t.Errorf("got %d bytes, beginning %.20q", len(got), got)
	}
}

func TestValidate(t *testing.T) {
	u := newUser(t)
	filled := decode[spec.Spec](t, u.ok("validate", "--json", u.spec(sleeper), "--set", "services.sleeper.resources.memory=2 GiB"))
	if s := filled.Services["sleeper"]; s.Resources.Memory != 2048 || *s.Instances != 1 || filled.Queue != "default" {
		t.Errorf("filled in: %+v", filled)
	}
	r := u.exits(2, "validate", u.spec(sleeper+"    max_restart: 3\n    instances: -1\n"))
	contains(t, r.stderr, "spec.yaml:6:", "max_restarts", "spec.yaml:7:")
	contains(t, u.exits(2, "validate", "missing.yaml").stderr, "missing.yaml")
	contains(t, u.ok("schema"), `"max_restarts"`)
}

func TestUsage(t *testing.T) {
	u := newUser(t)
	contains(t, u.exits(2, "scale", "app", "worker").stderr, "N is missing", "yarnctl scale --help")
	contains(t, u.exits(2, "stauts").stderr, "status")
	contains(t, u.exits(2, "wait", "app", "--timeout", "soon").stderr, "--timeout")
	contains(t, u.ok("completion", "bash"), "__start_yarnctl")
	contains(t, u.ok("version"), "yarnctl ")
	contains(t, u.exits(2, "agent").stderr, "not a container")
}

// oneMessage checks that a failure is told in a single line.
func oneMessage(t *testing.T, r result, parts ...string) {
	t.Helper()
	if contains(t, r.stderr, parts...); strings.Count(r.stderr, "\n") != 1 || r.stdout != "" {
		t.Errorf("want one line: %v", r)
	}
}

func TestNoClusterIsSaidPlainly(t *testing.T) {
	u := newUser(t)
	path := u.spec(sleeper)
	u = u.with("HADOOP_CONF_DIR=" + filepath.Join(u.dir, "conf"))
	oneMessage(t, u.exits(3, "submit", path), filepath.Join(u.dir, "conf"), "HADOOP_CONF_DIR")

	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	property := `<configuration><property><name>%s</name><value>%s</value></property></configuration>`
	u.write("conf/yarn-site.xml", fmt.Sprintf(property, "yarn.resourcemanager.address", closed.Addr()))
	u.write("conf/core-site.xml", fmt.Sprintf(property, "fs.defaultFS", "hdfs://"+closed.Addr().String()))
	oneMessage(t, u.exits(3, "submit", path), "ResourceManager", closed.Addr().String())
	oneMessage(t, u.exits(3, "ls"), "ResourceManager", closed.Addr().String())
}
