//go:build cluster && slow

package e2e

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// The interval is less than half of the lifetime, so a master that goes by the lifetime is too late.
const (
	tokenInterval = 40 * time.Second
	tokenLifetime = 100 * time.Second
)

func startWithShortTokens(t *testing.T) *testcluster.Cluster {
	const kms = "hadoop.kms.authentication.delegation-token."
	settings := map[string]string{
		kms + "max-lifetime.sec": fmt.Sprint(tokenLifetime.Seconds()), kms + "renew-interval.sec": fmt.Sprint(tokenInterval.Seconds()),
	}
	for _, issuer := range []string{"dfs.namenode", "yarn.resourcemanager"} {
		settings[issuer+".delegation.token.max-lifetime"] = fmt.Sprint(tokenLifetime.Milliseconds())
		settings[issuer+".delegation.token.renew-interval"] = fmt.Sprint(tokenInterval.Milliseconds())
	}
	c := testcluster.Start(t, testcluster.Options{Kerberos: "privacy", KMS: true, MemoryMB: 16384, Settings: settings})
	makeZones(t, c, "/user/"+testcluster.User)
	return c
}

func TestRunsThatOutliveTheirTokens(t *testing.T) {
	c := startWithShortTokens(t)
	t.Run("an HDFS that only the client knows", func(t *testing.T) { checkUnknownHDFS(t, c, clusterUser(t, c)) })
	t.Run("the issuer's interval", func(t *testing.T) { checkIssuersInterval(t, c, clusterUser(t, c)) })
	for name, check := range map[string]func(*testing.T, *testcluster.Cluster, *user){"access": checkLateAccess, "logs": checkLateLogs} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, c, clusterUser(t, c))
		})
	}
}

func issuedAt(tokens *token.Credentials) time.Time {
	described, _ := token.Describe(tokens.Find(token.KindHDFS))
	return described.Issued
}

func checkIssuersInterval(t *testing.T, c *testcluster.Cluster, u *user) {
	week := fmt.Sprint((7 * 24 * time.Hour).Milliseconds())
	u = u.configured(c, map[string]string{
		"dfs.namenode.delegation.token.renew-interval": week, "yarn.resourcemanager.delegation.token.renew-interval": week,
	})
	app, _ := u.renewing(c)
	replaced := u.nextTokens(app, nil)
	last := u.nextTokens(app, replaced)
	if gap := issuedAt(last).Sub(issuedAt(replaced)); gap < tokenInterval/4 || gap >= tokenInterval {
		t.Errorf("tokens that last %s were replaced after %s", tokenInterval, gap)
	}
	lacks(t, u.ok("logs", app, "--master"), "level=WARN")
	wantAccepted(t, c, replaced, "", "HDFS YARN")
	u.ok("stop", app)
	u.ok("wait", app)
	wantAccepted(t, c, replaced, "", "")
}

func checkUnknownHDFS(t *testing.T, c *testcluster.Cluster, u *user) {
	const uri = "hdfs://mine:8020"
	settings := map[string]string{
		"dfs.client.failover.proxy.provider.mine": "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
		"dfs.nameservices":                        "mine",
		"dfs.ha.namenodes.mine":                   "only",
		"dfs.namenode.rpc-address.mine.only":      answered(answered(conf.LoadDir(c.ConfDir()))(t).NameNodes(""))(t)[0],
	}
	args := []string{"fetchdt", "-Dfs.defaultFS=" + uri}
	for key, value := range settings {
		args = append(args, "-D"+key+"="+value)
	}
	hadoop(t, c, "hdfs", append(args, filepath.Join(u.dir, "java"))...)
	service := answered(token.ReadFiles(filepath.Join(u.dir, "java")))(t).Find(token.KindHDFS).GetService()

	path := u.spec(`
file_systems: [%[1]s]
services:
  w:
    resources: {memory: 256 MiB, vcores: 1}
    script: ln -sf "$HADOOP_TOKEN_FILE_LOCATION" %[2]s/tokens; yarnctl fs ls %[1]s/; echo "ls said $?"; exec sleep 600
`, uri, u.dir)
	start := func(u *user, flags ...string) (app, warnings string) {
		submitted := u.exits(0, append([]string{"submit", path}, flags...)...)
		app = u.own(strings.TrimSpace(submitted.stdout))
		u.awaitLog(app, "ls said")
		contains(t, u.ok("logs", app), "ls said 0")
		return app, submitted.stderr
	}
	wantOnlyOneUnrenewed := func(tokens *token.Credentials) {
		t.Helper()
		if tokens.Find(token.KindHDFS, service) == nil {
			t.Errorf("no token is named %s, as Java's is", service)
		}
		for _, held := range tokens.Tokens() {
			if described, _ := token.Describe(held); (described.Renewer == "") != (held.GetService() == service) {
				t.Errorf("the token for %s has the renewer %q", held.GetService(), described.Renewer)
			}
		}
	}

	app, warnings := start(u.configured(c, settings))
	contains(t, warnings, "YARN cannot renew the token for hdfs://mine", "does not renew ends at", "--renew-tokens")
	status := u.status(app)
	if life := status.TokensEndAt.Sub(status.StartedAt); life < tokenInterval/2 || life > tokenInterval {
		t.Errorf("its tokens are said to last %s", life)
	}
	wantOnlyOneUnrenewed(answered(token.ReadFiles(filepath.Join(u.dir, "tokens")))(t))
	u.ok("kill", app)

	// With Hadoop's own setting for it, YARN is not tried first.
	settings["mapreduce.job.hdfs-servers.token-renewal.exclude"] = "other, mine"
	failed := u.ok("ls", "--state", "FAILED", "--json")
	app, warnings = start(u.configured(c, settings), "--keytab", c.Keytab(testcluster.User), "--renew-tokens")
	lacks(t, warnings, "cannot renew")
	wantOnlyOneUnrenewed(u.nextTokens(app, nil))
	if now := u.ok("ls", "--state", "FAILED", "--json"); strings.Count(now, "application_") != strings.Count(failed, "application_") {
		t.Errorf("YARN has refused another application:\n%s", now)
	}
}

func checkLateLogs(t *testing.T, c *testcluster.Cluster, u *user) {
	// The first service ends while the submitted tokens are good. Its log fills more than one part of a copy.
	const wide, long = 12_000, 30_000
	root := "/user/" + testcluster.User + "/" + rand.Text()
	path := u.spec(`
staging_dir: %s
services:
  first: {resources: {memory: 128 MiB, vcores: 1}, script: 'seq -f %%01000.0f %d'}
  last:
    resources: {memory: 128 MiB, vcores: 1}
    script: trap 'seq %[3]d; exit' TERM; seq %[3]d; sleep 600 & wait
`, root, wide, long)
	flags := []string{"--keytab", c.Keytab(testcluster.User), "--renew-tokens"}
	stopped, killed := u.running(path, flags...), u.running(path, flags...)
	unrenewed := u.running(path)
	ended := time.Now().Add(tokenLifetime)
	// A node's connection to HDFS outlives its token by 10 s.
	eventually(t, "the submitted tokens have ended", func() bool { return time.Since(ended) > 10*time.Second })
	u.ok("stop", stopped)
	u.ok("wait", stopped)
	u.ok("kill", killed)
	u.ok("kill", unrenewed)
	for _, app := range []string{stopped, killed, unrenewed} {
		awaitAggregation(t, c, app)
	}
	lacks(t, hadoop(t, c, "hdfs", "dfs", "-ls", "-R", testcluster.RemoteLogDir), stopped+"/")

	wantLines := func(r result, format string, count, times int) {
		t.Helper()
		var want strings.Builder
		for n := range count * times {
			fmt.Fprintf(&want, format+"\n", n%count+1)
		}
		if r.stdout != want.String() {
			t.Errorf("got %d bytes of the log, want %d: %.60q\n%s", len(r.stdout), want.Len(), r.stdout, r.stderr)
		}
	}
	for _, app := range []string{stopped, killed} {
		wantLines(u.run("logs", app, "first_0"), "%01000d", wide, 1)
	}
	wantLines(u.run("logs", stopped, "last_0"), "%d", long, 2)
	contains(t, u.ok("logs", stopped, "--master"), "the master has started", "the application has ended")
	contains(t, u.ok("logs", stopped, "--all-files", "--tail", "1"), "launch_container.sh")
	// A killed container has no time to finish its copy.
	cut := u.run("logs", killed, "last_0")
	contains(t, cut.stdout, "1\n2\n3\n", fmt.Sprintln(long))
	contains(t, u.run("logs", killed, "--master").stdout, "the master has started")
	// With no new tokens, the last copy is made while the first are good.
	wantLines(u.run("logs", unrenewed, "last_0"), "%d", long, 1)
	contains(t, u.run("logs", unrenewed, "--master").stdout, "the master has started")

	copies := root + "/history/" + stopped + "/logs"
	for line := range strings.Lines(hadoop(t, c, "hdfs", "dfs", "-ls", "-R", copies)) {
		if strings.Contains(line, copies) && line[4:10] != "------" {
			t.Errorf("others can reach %s", line)
		}
	}
	u.ok("cache", "prune", "--staging-dir", root, "--older-than", "0")
	lacks(t, u.ok("fs", "ls", root+"/history"), stopped)
}

func checkLateAccess(t *testing.T, c *testcluster.Cluster, u *user) {
	u.write("late.txt", "fetched late")
	path := u.spec(`
timeout: 1h
services:
  early:
    resources: {memory: 256 MiB, vcores: 1}
    script: |
      until [ -e %s/go ]; do sleep 0.2; done
      yarnctl doctor; echo "doctor said $?"; exec sleep 600
  late:
    instances: 0
    allow_failures: true
    resources: {memory: 128 MiB, vcores: 1}
    files: {f: late.txt}
    script: cat f; echo; exec sleep 600
`, u.dir)
	contains(t, u.exits(0, "plan", path).stderr, "before its timeout; use --keytab with --renew-tokens")
	contains(t, u.exits(2, "submit", path, "--renew-tokens").stderr, "--keytab")
	renewing := u.running(path, "--keytab", c.Keytab(testcluster.User), "--renew-tokens")
	u.write("late.txt", "another file") // or the node would have it from the first application
	plain := u.running(path)
	if end := u.status(renewing).TokensEndAt; !end.IsZero() {
		t.Errorf("tokens that are renewed are said to end at %v", end)
	}
	eventually(t, "the tokens have ended", func() bool {
		return strings.Contains(strings.Join(u.status(plain).Warnings, ""), "its tokens have ended")
	})

	u.write("go", "")
	u.ok("scale", renewing, "late", "1")
	u.awaitLog(renewing, "fetched late")
	u.awaitLog(renewing, "doctor said")
	contains(t, u.ok("logs", renewing), "doctor said 0", "ok       staging")
	u.ok("stop", renewing)
	u.ok("wait", renewing)
	if instances := u.ps(renewing); len(instances) != 2 {
		t.Errorf("its history holds %+v", instances)
	}

	// Without a keytab the same steps fail, which shows that the first tokens were worthless by then.
	u.awaitLog(plain, "doctor said 3")
	u.ok("scale", plain, "late", "1")
	eventually(t, "the late container has failed", func() bool { return len(u.inState(plain, client.InstanceFailed)) > 0 })
	late := u.inState(plain, client.InstanceFailed)[0]
	contains(t, late.Message, "could not be localized")
	_, reason, _ := strings.Cut(fileText(t, filepath.Join(c.Dir(), "log", "nm1.log")), "failed for "+late.ContainerID)
	contains(t, fmt.Sprintf("%.300s", strings.ToLower(reason)), "token")
}
