//go:build cluster

package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testcluster"
)

const idleSpec = `
services:
  w:
    resources: {memory: 128 MiB, vcores: 1}
    script: echo started; exec sleep 600
`

// wantOneSentence checks a refused login, whose message must end in the fix.
func wantOneSentence(t *testing.T, r result, cause, fix string) {
	t.Helper()
	_, after, found := strings.Cut(r.stderr, cause)
	if r.code != 3 || !found || !strings.Contains(after, fix) || strings.Count(r.stderr, "\n") != 1 || strings.Contains(r.stderr, "Exception") {
		t.Errorf("want one sentence with %q and then %q, got %v", cause, fix, r)
	}
	t.Log(r.stderr)
}

func TestARefusedLoginNamesItsCauseAndFix(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c)
	expiring := u.kinit("-l", "1s", "-r", "1s", "-kt", c.Keytab(testcluster.User), testcluster.User)
	// A namesake of the cluster's realm, with other keys and none of its services.
	namesake := testcluster.StartKDC(t, testcluster.Realm, 0)
	wantOneSentence(t, u.run("ls", "--keytab", namesake.Keytab), "wrong or outdated key", "get a current keytab")
	wantOneSentence(t, u.withRealms(namesake.Realm, map[string]string{namesake.Realm: namesake.Address}).run("ls", "--keytab", namesake.Keytab),
		"does not know the service principal yarn/localhost", "check the service's principal setting")

	wantOneSentence(t, u.withoutTicket().run("ls"), "no Kerberos ticket", "kinit")
	whole := fileText(t, filepath.Join(c.Dir(), testcluster.User+".ccache"))
	wantOneSentence(t, u.with("KRB5CCNAME="+u.write("cut", whole[:len(whole)-40])).run("ls"), "truncated", "kinit")
	wantOneSentence(t, u.with("HADOOP_PROXY_USER=bob").run("ls"), "does not let you act as bob", "hadoop.proxyuser")
	wantOneSentence(t, u.run("submit", u.spec("user: bob"+idleSpec)), "does not let you act as bob", "hadoop.proxyuser")
	wantOneSentence(t, u.configured(c, map[string]string{"hadoop.rpc.protection": "integrity"}).run("ls"),
		"requires hadoop.rpc.protection=privacy but ours is integrity", "core-site.xml")

	eventually(t, "the ticket has expired", func() bool { return expiring.run("ls").code != 0 })
	wantOneSentence(t, expiring.run("ls"), "expired", "kinit")
}

func TestAnotherUsersApplication(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		app := u.running(u.spec("user: alice" + idleSpec))
		if status := u.status(app); status.User != "alice" || status.Services["w"].Running != 1 {
			t.Errorf("someone who may impersonate its owner sees %+v", status)
		}
		u.awaitLog(app, "started")
		u.ok("scale", app, "w", "2")
		newUser(t, c.Env("alice")...).awaitRunning(app, 2)
		contains(t, u.with("HADOOP_PROXY_USER=alice").ok("ls"), app)

		bob := newUser(t, c.Env("bob")...)
		if status := bob.status(app); status.State != client.StateRunning || len(status.Services) != 0 || !strings.Contains(strings.Join(status.Warnings, ""), "only alice") {
			t.Errorf("someone who may not sees %+v", status)
		}
		contains(t, bob.exits(3, "scale", app, "w", "3").stderr, "only alice")
		bob.exits(3, "kill", app)
		lacks(t, bob.run("logs", app).stdout, "started")

		u.ok("stop", app)
		u.ok("wait", app)
		contains(t, u.ok("logs", app), "started")
	})
}

func TestAClientWithTokensAlone(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c)
	path := u.spec(`
services:
  w:
    resources: {memory: 128 MiB, vcores: 1}
    script: yarnctl ls && echo "tokens at $HADOOP_TOKEN_FILE_LOCATION"; exec sleep 600
`)
	parent := u.running(path)
	const week = 7 * 24 * time.Hour
	for _, end := range []time.Time{u.status(parent).TokensEndAt, decode[client.Plan](t, u.ok("plan", path, "--json")).TokensEndAt} {
		if (time.Until(end) - week).Abs() > 10*time.Minute {
			t.Errorf("the tokens are said to end at %v", end)
		}
	}
	contains(t, u.ok("status", parent), "Tokens end:")
	u.awaitLog(parent, "tokens at")
	_, file, _ := strings.Cut(u.ok("logs", parent), "tokens at ")

	holder := u.withoutTicket().with("HADOOP_TOKEN_FILE_LOCATION=" + strings.TrimSpace(file))
	child := holder.spec("services: {w: {resources: {memory: 128 MiB, vcores: 1}, script: echo child}}")
	for range 2 { // the first must leave the tokens valid
		contains(t, holder.ok("run", child), "child")
	}
}

func TestTracesHoldNoSecret(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c)
	keytab := c.Keytab(testcluster.User)
	r := u.with("KRB5_TRACE=/dev/stderr").exits(0, "submit", u.spec(idleSpec), "-v", "--keytab", keytab, "--renew-tokens")
	app := u.own(strings.TrimSpace(r.stdout))
	contains(t, r.stderr, "logged in", "submitApplication")
	eventually(t, "the master has used the keytab", func() bool {
		return strings.Contains(u.run("logs", app, "--master").stdout, "new tokens have been handed out")
	})
	printed, keys := r.stderr+u.ok("logs", app, "--master"), fileText(t, keytab)
	for i := len(keys) - 20; i < len(keys)-12; i++ { // the last key, at every alignment
		part := []byte(keys[i : i+6])
		lacks(t, printed, string(part), hex.EncodeToString(part), base64.StdEncoding.EncodeToString(part))
	}
	lacks(t, printed, telltaleKey)
}

func TestPrivacyHidesCallsToTheMasters(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		tap := newWiretap(t)
		runTelltale(t, u.configured(c, tap.aroundMasters(u)))
		// The simple cluster shows that the wiretap would notice.
		for _, secret := range []string{telltalePath, telltaleKey} {
			if seen := strings.Contains(tap.traffic(""), secret); seen == c.Secure() {
				t.Errorf("%q was on the wire: %v", secret, seen)
			}
		}
	})
}
