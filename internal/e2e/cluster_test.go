//go:build cluster

package e2e

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testcluster"
)

// clusterUser returns the cluster's ordinary user.
func clusterUser(t *testing.T, c *testcluster.Cluster) *user {
	t.Helper()
	return newUser(t, c.Env(testcluster.User)...)
}

// onBoth runs a test on the simple and on the Kerberos cluster at the same time, since it mostly waits.
func onBoth(t *testing.T, test func(t *testing.T, c *testcluster.Cluster, u *user)) {
	t.Helper()
	onEach(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		t.Helper()
		t.Parallel()
		test(t, c, u)
	})
}

// onEach runs a test on one cluster after the other. It is for those that set this process's own variables.
func onEach(t *testing.T, test func(t *testing.T, c *testcluster.Cluster, u *user)) {
	t.Helper()
	testcluster.Each(t, func(t *testing.T, c *testcluster.Cluster) {
		t.Helper()
		test(t, c, clusterUser(t, c))
	})
}

// hadoop runs one of Hadoop's own commands, as a second opinion.
func hadoop(t *testing.T, c *testcluster.Cluster, tool string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := c.Run(ctx, tool, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// scratchPath returns a path on HDFS that no other test uses.
func scratchPath(name string) string { return "/tmp/" + rand.Text() + "-" + name }
