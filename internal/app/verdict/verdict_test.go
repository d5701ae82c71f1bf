package verdict

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

var worker = Subject{Service: "worker", Env: map[string]string{
	"AWS_SECRET_ACCESS_KEY": "wJalrXUtnFEMI", "TLS_KEY": "-----BEGIN\nMIIEvQIBADAN\n-----END", "USE_AUTH": "1", "KEYBOARD": "dvorak",
	"TOKENIZER": "transformers", "AUTH_ENABLED": "false",
}}

func exited(code int32, output string) *pb.Failure {
	return OfScript(worker, &pb.Exit{Code: code, Tail: &pb.LogTail{Data: []byte(output)}})
}

func TestExcerpt(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 3\n    run()\nKeyError: 'x'"
	noise := strings.Repeat("INFO closing\n", 20)
	for name, c := range map[string]struct{ output, want string }{
		"a traceback is lifted out of what follows it": {
			noise + traceback + "\n" + noise + "bye\n", traceback + "\n...\nINFO closing\nINFO closing\nbye",
		},
		"the last of chained tracebacks wins": {
			"Traceback (most recent call last):\n  File \"b.py\"\nOSError\n\nDuring handling:\n\n" + traceback, traceback,
		},
		"a child's traceback comes before its parent's": {
			traceback + "\nTraceback (most recent call last):\n  File \"b.py\"\nsubprocess.CalledProcessError: 1\n", traceback + "\n...\nsubprocess.CalledProcessError: 1",
		},
		"PyTorch's rank prefix is dropped": {"[rank1]: " + strings.ReplaceAll(traceback, "\n", "\n[rank1]: "), traceback},
		"the deepest Java cause, without frames": {
			"java.lang.RuntimeException: a\n\tat A.b(A.java)\nCaused by: X: b\n\tat B.c\nCaused by: Y: root\n\tat C.d\n\t... 3 more\n", "Caused by: Y: root",
		},
		"shell traces are dropped":                 {"+ curl -u me:pw x\n++ id\nfailed\n", "failed"},
		"secrets are masked, switches kept":        {"key wJalrXUtnFEMI\nMIIEvQIBADAN\n1 dvorak\n", "key ***\n***\n1 dvorak"},
		"so is the rest of a quoted argument":      {"+ K='-----BEGIN\nit'\\''s secret\n-----END'\nfailed\n", "failed"},
		"an assignment to a secret name is masked": {"logging in... + export DB_PASSWORD=hunter2 N=1234\n", "logging in... + export DB_PASSWORD=*** N=1234"},
		"ordinary values are not masked":           {"transformers said false\n", "transformers said false"},
		"a URL's password is masked":               {"cannot reach postgres://me:pw123@db/x\n", "cannot reach postgres://me:***@db/x"},
		"a URL needs no user, and may hold an @":   {"redis://:pw123@db mysql://me@corp:p@ss@db/x\n", "redis://:***@db mysql://me@corp:***@db/x"},
		"colours hide no secret from the mask":     {"\x1b[1mPASSWORD\x1b[0m=hunter2 wJalr\x1b[31mXUtnFEMI\n", "PASSWORD=*** ***"},
		"nor does tput's reset, or a hyperlink":    {"PASSWORD\x1b(B\x1b[m=hunter2 wJalr\x1b]8;;http://é/\x1b\\XUtnFEMI\x1b]8;;\a\n", "PASSWORD=*** ***"},
		"text outside ASCII is kept":               {"\x1b[1mÜ\x1b[0m\t“😀”\u009b\x1b[é\n", "Ü\t“😀”é"},
		"a trace is known by how it is shown":      {"\x1b[33m+ \x1b[0mcurl -u me:pw x\n50%\r+ curl -u me:pw y\nfailed\n", "failed"},
		"a progress bar gives its last line":       {"10%\r50%\r\x1b[31m90%\x1b[0m\r\n", "90%"},
		"binary output is made printable":          {"a\x00\xff\x07b\n", "a\uFFFDb"},
	} {
		if got := exited(1, c.output).GetExcerpt(); got != c.want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, c.want)
		}
	}
}

func TestTheCutLineOfATailIsDropped(t *testing.T) {
	got := OfScript(worker, &pb.Exit{Code: 1, Tail: &pb.LogTail{Offset: 9, Data: []byte("rXUtnFEMI\nfailed\n")}}).GetExcerpt()
	if got != "failed" {
		t.Errorf("got %q", got)
	}
}

func TestARefusalIsMaskedBeforeItIsCut(t *testing.T) {
	if got := OfRefusal(worker, strings.Repeat(".", 2*maxLine-10)+"wJalrXUtnFEMI").GetExcerpt(); !strings.HasSuffix(got, "***") {
		t.Errorf("got %q", got)
	}
}

func TestColoursHideNoSecretOutsideTheLog(t *testing.T) {
	const text = "wJalr\x1b[31mXUtnFEMI \x1b[1mPASSWORD\x1b[0m=hunter2"
	for name, f := range map[string]*pb.Failure{
		"a probe's last line": OfScript(worker, &pb.Exit{ProbeFailure: &pb.Exit_Hung{Hung: text}}),
		"a launch error":      OfScript(worker, &pb.Exit{LaunchError: text}),
		"YARN's diagnostics":  OfContainer(worker, 1, "Last 4096 bytes of prelaunch.err :\n"+text, false, nil),
		"a node's refusal":    OfRefusal(worker, text),
	} {
		if got := f.GetSummary() + f.GetExcerpt(); !strings.HasSuffix(got, "*** PASSWORD=***") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestALoneEscapeHidesNoSecret(t *testing.T) {
	if got := OfRefusal(worker, "key \x1bwJalrXUtnFEMI").GetExcerpt(); got != "key ***" {
		t.Errorf("got %q", got)
	}
}

func TestHints(t *testing.T) {
	for _, c := range []struct {
		code         int32
		output, want string
	}{
		{1, "ModuleNotFoundError: No module named 'sklearn.svm'", "cannot find the module sklearn.svm."},
		{127, "script.sh: line 2: python: command not found", "The node has no python on"},
		{127, "script.sh: line 1: environment/bin/activate: No such file or directory\nscript.sh: line 2: python: command not found", "environment/bin/activate does not exist"},
		{1, "ImportError: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by x.so)", "needs GLIBC_2.34"},
		{126, "python: cannot execute binary file: Exec format error", "another CPU"},
		{127, "tool: cannot execute: required file not found", "interpreter or C library"},
		{1, "ImportError: libGL.so.1: cannot open shared object file: No such file or directory", "The library libGL.so.1"},
		{1, "MemoryError", "Raise services.worker.resources.memory"},
		{137, "Killed", "larger services.worker.resources.memory"},
		{127, "script.sh: line 1: exec: python: not found", "The interpreter is missing"},
		{127, "script.sh: line 1: environment/bin/python: No such file or directory", "interpreter is missing"},
		{127, "script.sh: line 1: exec: train.sh: not found", "write ./train.sh"},
		{1, "Exception in thread \"main\" io.aeron.exceptions.RegistrationException: ERROR - channel error - Cannot assign requested address\n" +
			"\tat Train.main(Train.java:49)\nException in thread \"Thread-5\" java.lang.NullPointerException", "bind its own, $YARNCTL_ADDRESS,"},
		{132, "Illegal instruction", "CPU lacks"},
	} {
		if got := exited(c.code, c.output).GetHint(); !strings.Contains(got, c.want) {
			t.Errorf("for %q: got %q, want %q in it", c.output, got, c.want)
		}
	}
	if hint := exited(1, "ValueError: bad shape").GetHint(); hint != "" {
		t.Errorf("an error that we know nothing of got the hint %q", hint)
	}
}

func TestYARNStatuses(t *testing.T) {
	const usage = "Current usage: 40 MB of 64 MB physical memory used; 1.2 GB of 134.4 MB virtual memory used. Killing container."
	const noBinary = "[2030-01-01 00:00:00.000]Container exited with a non-zero exit code 127. Error file: prelaunch.err.\n" +
		"Last 4096 bytes of prelaunch.err :\n/bin/bash: line 1: /data/container_1/.yarnctl-aarch64: No such file or directory\n"
	for _, c := range []struct {
		status                   int32
		diagnostics, cause, says string
	}{
		{-103, usage, Memory, "used 1.2 GB, limit 134.4 MB"},
		{-104, usage, Memory, "used 40 MB, limit 64 MB"},
		{-100, "Container released on a *lost* node", Lost, "node was lost"},
		{-101, "", Lost, "disks"},
		{-102, "", Lost, "preempted"},
		{-108, "", Lost, "stopped"},
		{-109, "", Exit, "too much log"},
		{-1000, "Caused by: SecretManager$InvalidToken: token (token for alice) can't be found in cache", Localization, "--renew-tokens"},
		{127, noBinary + noBinary, Launch, "CPU is aarch64"},
		{-1000, "Caused by: java.io.IOException: Error executing command. tar -x: No space left on device", Localization, "disk is full"},
	} {
		f := OfContainer(worker, c.status, c.diagnostics, false, nil)
		if f.GetCause() != c.cause || f.GetIncurable() || !strings.Contains(f.GetSummary()+f.GetHint(), c.says) {
			t.Errorf("status %d: got %v, want %s saying %q", c.status, f, c.cause, c.says)
		}
	}
}

func TestVerdictOfAClientSurvivesYARNsKill(t *testing.T) {
	given := &pb.Verdict{Cause: Unschedulable, Message: "its master did not start within the start_timeout of 2s\n\nwaiting for 2s: no room", Hint: "Wait."}
	reason := Conclude(&pb.Application{Id: "app"}, pb.FinalStatus_FINAL_STATUS_FAILED, given, time.Now()).GetDiagnostics()
	if got := OfReport(true, "Application app was killed by user alice at 127.0.0.1 with diagnostic message: "+reason); !proto.Equal(got, given) {
		t.Errorf("got %v", got)
	}
}

func TestReportWithoutAMaster(t *testing.T) {
	const failed = "Application application_1_0001 failed 2 times due to AM Container for appattempt_1_0001_000002 exited with  exitCode: -104\n" +
		"Failing this attempt.Diagnostics: Current usage: 600 MB of 512 MB physical memory used"
	if v := OfReport(false, failed); v.GetCause() != Memory || !strings.Contains(v.GetHint(), "master.resources.memory") {
		t.Errorf("got %v", v)
	}
	if v := OfReport(true, "Application is killed by ResourceManager as it has exceeded the lifetime period."); v.GetCause() != Timeout {
		t.Errorf("got %v", v)
	}
	if v := OfReport(true, ""); v.GetCause() != Killed || v.GetMessage() != "it was killed" {
		t.Errorf("got %v", v)
	}
}

// Whatever a script prints, the diagnostics fit YARN and protobuf, and still end with where to look.
func FuzzDiagnostics(f *testing.F) {
	f.Add(strings.Repeat(strings.Repeat("é", 400)+"\n", 30), int32(1))
	f.Add("Traceback (most recent call last):\n", int32(-1000))
	f.Add("Caused by: \xff\n\tat x", int32(137))
	f.Fuzz(func(t *testing.T, text string, status int32) {
		var failed []*pb.Instance
		for n, failure := range []*pb.Failure{exited(1, text), exited(2, text), exited(3, text), OfContainer(worker, status, text, false, nil)} {
			failed = append(failed, &pb.Instance{Id: "worker_0", Number: int64(n), Failure: failure})
			if !utf8.ValidString(failure.GetSummary() + failure.GetExcerpt() + failure.GetHint() + failure.GetSignature()) {
				t.Errorf("not UTF-8: %q", failure)
			}
		}
		got := Conclude(&pb.Application{Id: "app"}, pb.FinalStatus_FINAL_STATUS_FAILED, Decide("it failed", failed, nil), time.Now()).GetDiagnostics()
		if len(got) > maxDiagnostics || !utf8.ValidString(got) || !strings.HasSuffix(got, "yarnctl logs app worker_0") {
			t.Errorf("%d bytes: %q", len(got), got)
		}
	})
}

func TestATinyMemoryIsQuestioned(t *testing.T) {
	for memory, want := range map[spec.MiB]string{4: "Did you mean 4 GiB?", 512: "Raise services.w.resources.memory"} {
		hint := OfScript(Subject{Service: "w", Memory: memory}, &pb.Exit{Code: 137, OutOfMemory: true}).GetHint()
		if !strings.Contains(hint, want) {
			t.Errorf("%d MiB got the hint %q", memory, hint)
		}
	}
}
