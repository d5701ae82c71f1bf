package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// onSecureCluster returns the same bench on a cluster of several hosts, with Kerberos and the Linux container executor.
// The guard stops that at the end.
func (b *bench) onSecureCluster(ctx context.Context) (*bench, error) {
	if b.secure != nil {
		return b.secure, nil
	}
	// Its containers run as another user, and must reach the cluster's folder and the stamps.
	if err := os.Chmod(b.dir, 0o777); err != nil {
		return nil, err
	}
	cluster, err := testcluster.Up(ctx, filepath.Join(b.dir, "hosts"), testcluster.Options{Hosts: true, Kerberos: "privacy"})
	if err != nil {
		return nil, err
	}
	isHome := func(pair string) bool { return strings.HasPrefix(pair, "HOME=") }
	session := append(slices.DeleteFunc(cluster.Session(testcluster.Laptop, testcluster.User), isHome), "HOME="+filepath.Join(b.dir, "home"),
		"SKEIN_CONFIG="+filepath.Join(b.dir, "secure-skein"), "CLASSPATH="+cluster.Classpath(),
		"PATH="+filepath.Join(cluster.Dir(), "bin")+":"+os.Getenv("PATH"), "JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf="+filepath.Join(cluster.Dir(), "krb5.conf"))
	sh := shell{env: session, prefix: cluster.Enter(testcluster.Laptop, "root")}
	b.secure = &bench{shell: sh, cluster: cluster, dir: b.dir, yarnctl: &yarnctl{sh, b.yarnctl.binary}, skein: &skein{sh, b.skein.python}, jobs: 100_000}
	return b.secure, nil
}

func (b *bench) secureStart(ctx context.Context, t tool) (float64, error) {
	there, err := b.onSecureCluster(ctx)
	if err != nil {
		return 0, err
	}
	if t == tool(b.skein) {
		return there.start(ctx, there.skein, true)
	}
	return there.start(ctx, there.yarnctl, true)
}
