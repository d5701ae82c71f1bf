//go:build cluster

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testcluster"
)

func TestTicketTroubleIsSaidPlainly(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c)
	cache := filepath.Join(u.dir, "ccache")
	u = u.with("KRB5CCNAME=FILE:" + cache)
	oneMessage(t, u.exits(3, "submit", u.spec(sleeper)), cache, "kinit")

	kinit := exec.Command("kinit", "-l", "2s", "-r", "2s", "-kt", c.Keytab(testcluster.User), testcluster.User)
	kinit.Env = u.env
	if out, err := kinit.CombinedOutput(); err != nil {
		t.Fatalf("kinit: %v\n%s", err, out)
	}
	eventually(t, "the ticket has expired", func() bool { return u.run("ls").code != 0 })
	oneMessage(t, u.exits(3, "submit", "spec.yaml"), "expired", "kinit")
}
