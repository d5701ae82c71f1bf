package spec

import (
	"strconv"
	"testing"
	"time"
)

func TestResolveCopies(t *testing.T) {
	build := func() *Spec {
		return &Spec{
			Tags:   []string{"a", "a", "b"},
			Master: Master{LogConfig: &File{Source: "log"}},
			Services: map[string]Service{"w": {
				Script: "run", Resources: Resources{Memory: 1, VCores: 1}, Instances: new(2),
				Env: map[string]string{"A": "1"}, Files: map[string]File{"./a": {Source: "a", Type: "archive"}},
			}},
		}
	}
	original := build()
	s, err := original.Resolve("/job")
	if err != nil {
		t.Fatal(err)
	}
	checkStable(t, s)
	equal(t, []string{"a", "b"}, s.Tags)
	equal(t, map[string]File{"a": {Source: "file:///job/a", Type: TypeArchive, Visibility: VisibilityApplication}}, s.Services["w"].Files)

	s.Tags[0], s.Services["w"].Env["A"], *s.Services["w"].Instances = "changed", "changed", 9
	equal(t, build(), original)
}

func TestResolveChecks(t *testing.T) {
	_, err := (&Spec{Master: Master{Script: "\xff"}}).Resolve("")
	checkProblem(t, err, "master.script: the text holds a NUL or is not valid UTF-8")
	_, err = (*Spec)(nil).Resolve("")
	checkProblem(t, err, "nothing to run")
}

func TestCheckEnv(t *testing.T) {
	if err := CheckEnv(map[string]string{"a.b": "$(x)\n'é'"}); err != nil {
		t.Error(err)
	}
	checkProblem(t, CheckEnv(map[string]string{"A": "\x00"}), "env.A: the text holds a NUL")
	checkProblem(t, CheckEnv(map[string]string{"A\xff": ""}), "the name holds a NUL or is not valid UTF-8")
	checkProblem(t, CheckEnv(map[string]string{"A=B": ""}), "cannot hold =")
}

func TestDefaultDelaysGiveWay(t *testing.T) {
	for given, want := range map[string][2]time.Duration{
		"{delay: 1s}":       {time.Second, 30 * time.Second},
		"{delay: 1m}":       {time.Minute, time.Minute},
		"{max_delay: 10ms}": {10 * time.Millisecond, 10 * time.Millisecond},
		"{max_delay: 0}":    {0, 0},
	} {
		restart := mustParse(t, worker+"    restart: "+given).Services["w"].Restart
		equal(t, want, [2]time.Duration{time.Duration(*restart.Delay), time.Duration(*restart.MaxDelay)})
	}
}

func TestSources(t *testing.T) {
	for _, c := range []struct {
		given, source, local string
		kind                 FileType
	}{
		{"a b#1?%20.txt", "file:///home/me/job/a b#1?%20.txt", "/home/me/job/a b#1?%20.txt", TypeFile},
		{"run:1.TGZ", "file:///home/me/job/run:1.TGZ", "/home/me/job/run:1.TGZ", TypeArchive},
		{"~/a.tar", "file:///home/me/job/~/a.tar", "/home/me/job/~/a.tar", TypeFile},
		{"/data/x://a.zip", "file:///data/x://a.zip", "/data/x://a.zip", TypeArchive},
		{"file:///a%20b.jar", "file:///a%20b.jar", "/a%20b.jar", TypeFile},
		{"FILE:/a", "file:///a", "/a", TypeFile},
		{"file://localhost/a", "file:///a", "/a", TypeFile},
		{"hdfs:/a.Tar.Gz", "hdfs:///a.Tar.Gz", "", TypeArchive},
		{"S3A://Bucket/a", "s3a://Bucket/a", "", TypeFile},
	} {
		f := mustParse(t, worker+"    files: {f: "+strconv.Quote(c.given)+"}").Services["w"].Files["f"]
		equal(t, File{Source: c.source, Type: c.kind, Visibility: VisibilityApplication}, f)
		local, isLocal := f.LocalPath()
		equal(t, c.local, local)
		equal(t, c.local != "", isLocal)
	}
}
