package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/client"
)

func TestLocalHelloExample(t *testing.T) {
	path := inCheckout(t, "examples/hello/spec.yaml")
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
	must(t, run.cmd.Process.Signal(syscall.SIGPIPE))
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

func TestHadoopEnvIsFoundOnTheNode(t *testing.T) {
	u := localUser(t)
	u.prepare(`mkdir -p jdk/lib/server hadoop/{bin,etc,share,lib/native}; touch jdk/lib/server/libjvm.so hadoop/share/{a.jar,b.jar,notes.txt}
		printf '#!/bin/sh\necho WARNING: old >&2\necho "%s/etc:%s/share/*:/absent/*"\n' "$PWD/hadoop" "$PWD/hadoop" > hadoop/bin/hadoop; chmod +x hadoop/bin/hadoop`)
	path := u.oneWorker(fmt.Sprintf("hadoop_env: true, env: {JAVA_HOME: %[1]s/jdk, HADOOP_HOME: %[1]s/hadoop, CLASSPATH: mine.jar, LD_LIBRARY_PATH: /own}", u.dir),
		`echo "<$CLASSPATH> <$LD_LIBRARY_PATH> <$ARROW_LIBHDFS_DIR>"`)
	r := u.exits(1, "run", path)
	contains(t, r.stderr, "lacks libhdfs.so", u.dir+"/hadoop/lib/native")
	lacks(t, r.stderr, "libjvm")

	u.write("hadoop/lib/native/libhdfs.so", "")
	contains(t, strings.ReplaceAll(u.ok("run", path), u.dir, ""),
		"<mine.jar:/hadoop/etc:/hadoop/share/a.jar:/hadoop/share/b.jar> </own:/jdk/lib/server:/hadoop/lib/native> </hadoop/lib/native>")
}

func TestLocalRunFetchesSourcesAndSavesOutputs(t *testing.T) {
	aws, _ := loopbackS3(t)
	u, web, _ := loopbackWeb(localUser(t).with(aws...))
	u.prepare(`echo packed > a; tar -cjf a.tar.bz2 a`)
	u.ok("fs", "put", u.write("b", "object\n"), "s3://bucket/b")
	app := u.submit(u.oneWorker(fmt.Sprintf(`files: {a: {source: "%s/a.tar.bz2", type: archive}, b: "s3://bucket/b"}, outputs: {out: results, never: results}`, web),
		"mkdir out; cat a/a b > out/both; ln -s both out/link; ln -s . out/circle; mkfifo out/pipe"))
	u.ok("wait", app)
	contains(t, u.ok("logs", app), "left no never", "left out out/circle", "left out out/pipe", "saved out to")
	if got := u.prepare(`cd "results/$1/w_0/out"; ls -A; cat link`, app); got != "both\nlink\npacked\nobject\n" {
		t.Errorf("the outputs are %q", got)
	}
	contains(t, u.exits(2, "run", u.oneWorker(`outputs: {out: "hdfs:///x"}`, "true")).stderr, "--set services.w.outputs.out=PATH")
}

func TestLocalRunInAHomeWithAComma(t *testing.T) {
	u := localUser(t)
	u = u.with("HOME=" + filepath.Join(u.dir, "Doe, J"))
	contains(t, u.ok("run", u.oneWorker("", "echo hello")), "hello")
}
