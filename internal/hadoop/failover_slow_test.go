//go:build cluster && slow

package hadoop_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// The ResourceManager insists that a key live longer than three expiry intervals.
const (
	expiry       = 15 * time.Second
	rollInterval = 46 * time.Second
)

func TestHighlyAvailableSecureCluster(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Kerberos: "privacy", HA: true, KMS: true, Settings: map[string]string{
		"hadoop.rpc.protection":                                              strings.Join(protections, ","),
		"yarn.am.liveness-monitor.expiry-interval-ms":                        strconv.FormatInt(expiry.Milliseconds(), 10),
		"yarn.nm.liveness-monitor.expiry-interval-ms":                        strconv.FormatInt(expiry.Milliseconds(), 10),
		"yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": strconv.Itoa(int(rollInterval.Seconds())),
		"yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs":    strconv.Itoa(int(rollInterval.Seconds())),
	}})
	t.Run("every protection level", func(t *testing.T) { testProtectionLevels(t, c) })
	t.Run("encryption zone", func(t *testing.T) { testEncryptionZone(t, c) })
	t.Run("key roll-over and an idle writer", func(t *testing.T) { testRollOver(t, c) })
	t.Run("failover", func(t *testing.T) { testFailover(t, c) })
	t.Run("dead DataNode", func(t *testing.T) { testDeadDataNode(t, c) })
}

type lockedBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}

func traced(opts hadoop.Options) (hadoop.Options, *lockedBuffer) {
	trace := &lockedBuffer{}
	opts.Logger = slog.New(slog.NewTextHandler(trace, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return opts, trace
}

func testProtectionLevels(t *testing.T, c *testcluster.Cluster) {
	for _, level := range protections {
		cfg := settings(t, c, "hadoop.rpc.protection", level)
		tokens := must(open(t, cfg, hadoop.Options{}).DelegationTokens(t.Context(), "/"))(t)
		if service := tokens.Find(token.KindHDFS).GetService(); !strings.HasPrefix(service, "ha-hdfs:") {
			t.Errorf("the HDFS token is for %s", service)
		}
		for method, credentials := range map[string]*token.Credentials{"KERBEROS": nil, "TOKEN": tokens} {
			opts, trace := traced(hadoop.Options{Credentials: credentials})
			cluster := open(t, cfg, opts)
			must(cluster.ResourceManager().Nodes(t.Context()))(t)
			files, dir := scratch(t, cluster)
			check(t, files.WriteFile(t.Context(), dir+"/f", []byte(level), hdfs.CreateOptions{}))
			got := must(files.ReadFile(t.Context(), dir+"/f"))(t)
			if text := trace.String(); string(got) != level || !strings.Contains(text, "method="+method) || !strings.Contains(text, "protection="+level) {
				t.Errorf("%s at %s read %q, with the trace:\n%s", method, level, got, text)
			}
		}
	}
}

func testEncryptionZone(t *testing.T, c *testcluster.Cluster) {
	files, dir := scratch(t, open(t, settings(t, c), hadoop.Options{}))
	must(c.RunAsAdmin(t.Context(), "hadoop", "key", "create", "wire"))(t)
	must(c.RunAsAdmin(t.Context(), "hdfs", "crypto", "-createZone", "-keyName", "wire", "-path", dir))(t)
	must(c.Run(t.Context(), "hdfs", "dfs", "-put", c.ConfDir()+"/core-site.xml", dir+"/theirs"))(t)

	if got := must(files.ReadFile(t.Context(), dir+"/theirs"))(t); !bytes.Equal(got, must(os.ReadFile(c.ConfDir()+"/core-site.xml"))(t)) {
		t.Errorf("Hadoop's file reads as %.100q", got)
	}
	check(t, files.Verify(t.Context(), dir+"/theirs"))

	// Several blocks, in writes and reads that start within a cipher block.
	plain := bytes.Repeat([]byte("plain text "), 250_000)
	w := must(files.Create(t.Context(), dir+"/ours", hdfs.CreateOptions{BlockSize: 1 << 20}))(t)
	for part := range slices.Chunk(plain, 700_001) {
		must(w.Write(part))(t)
		check(t, w.Sync(t.Context()))
	}
	check(t, w.Close())
	if must(c.Run(t.Context(), "hdfs", "dfs", "-cat", dir+"/ours"))(t) != string(plain) {
		t.Error("Hadoop cannot read our file")
	}
	const across = 1<<20 - 5
	r := must(files.Open(t.Context(), dir+"/ours"))(t)
	part := make([]byte, 40)
	defer r.Close()
	must(r.ReadAt(part, across))(t)
	if !bytes.HasPrefix(plain[across:], part) {
		t.Errorf("across two blocks it reads as %q", part)
	}

	// With a token for HDFS alone there is no key, and so neither ciphertext nor a file.
	tokens := must(open(t, settings(t, c), hadoop.Options{}).DelegationTokens(t.Context(), "/"))(t)
	cfg := settings(t, c)
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "absent"))
	keyless := must(open(t, cfg, hadoop.Options{Credentials: tokens}).FileSystem(""))(t)
	wantError(t, second(keyless.Open(t.Context(), dir+"/theirs")), nil, "encrypted with the key wire")
	wantError(t, keyless.WriteFile(t.Context(), dir+"/refused", plain, hdfs.CreateOptions{}), nil, "key server")
	if _, err := files.Stat(t.Context(), dir+"/refused"); err == nil {
		t.Error("the refused file exists")
	}
}

func testRollOver(t *testing.T, c *testcluster.Cluster) {
	cfg := settings(t, c)
	app := startApplication(t, open(t, cfg, hadoop.Options{}))
	key := "yarn.resourcemanager.scheduler.address." + c.Active("rm")
	relay := startRelay(t, cfg.Get(key))
	am, scheduler := app.master(t, cfg.With(key, relay.address))
	must(scheduler.Register(t.Context(), registration()))(t)

	files, dir := scratch(t, am)
	journal := must(files.Create(t.Context(), dir+"/journal", hdfs.CreateOptions{}))(t)
	must(journal.Write([]byte("before ")))(t)
	check(t, journal.Sync(t.Context()))

	// Keep the node's connection busy, so that only a roll-over replaces it. After
	// two rolls and their activation, both first tokens are worthless.
	first := grant(t, scheduler, 1)
	check(t, launch(t, am, first, "sleep 900"))
	began := time.Now()
	eventually(t, "two rolls", func() bool {
		must(scheduler.Allocate(t.Context(), nil))(t)
		am.NodeManagers().GetContainerStatuses(t.Context(), first.GetNodeId(), []*hadooppb.ContainerId{first.GetId()})
		return time.Since(began) > 2*rollInterval+2*expiry
	})
	_, unrolled := app.master(t, cfg)
	_, err := unrolled.Allocate(t.Context(), nil)
	wantError(t, err, yarn.ErrAttemptOver, "refused our token")

	relay.loseReply("allocate", func() {}) // forces a new login
	later := grant(t, scheduler, 2)
	if logins := relay.saw("hrpc"); logins < 2 {
		t.Errorf("logged in %d times", logins)
	}
	check(t, launch(t, am, later, "exit 3"))
	if code := exitStatus(t, scheduler, later); code != 3 {
		t.Errorf("the exit status is %d", code)
	}
	finish(t, scheduler)

	// The file has been idle for longer than a DataNode's timeout and a lease's soft limit.
	_, err = files.Create(t.Context(), dir+"/journal", hdfs.CreateOptions{})
	wantError(t, err, nil, "owned by")
	must(journal.Write([]byte("after")))(t)
	check(t, errors.Join(journal.Sync(t.Context()), journal.Close()))
	if got := must(files.ReadFile(t.Context(), dir+"/journal"))(t); string(got) != "before after" {
		t.Errorf("the journal holds %q", got)
	}
}

func testFailover(t *testing.T, c *testcluster.Cluster) {
	cfg := settings(t, c)
	user := open(t, cfg, hadoop.Options{})
	app := startApplication(t, user)
	am, scheduler := app.master(t, cfg)
	must(scheduler.Register(t.Context(), registration()))(t)
	unstarted := grant(t, scheduler, 1)
	request := submission(t, user, "sleep 900")

	// A submission and the master's heartbeat both wait out the failover.
	check(t, c.Kill(c.Active("rm")))
	var wg sync.WaitGroup
	wg.Go(func() {
		if _, err := user.ResourceManager().Submit(t.Context(), request); err != nil {
			t.Error(err)
		}
	})
	wg.Go(func() {
		if err := c.Failover(t.Context(), "rm"); err != nil {
			t.Error(err)
		}
	})
	defer wg.Wait()
	_, err := scheduler.Allocate(t.Context(), nil)
	wantError(t, err, yarn.ErrNotRegistered, "")
	must(scheduler.Register(t.Context(), registration()))(t)
	container := grant(t, scheduler, 2)
	wantError(t, launch(t, am, unstarted, "true"), yarn.ErrStaleContainer, "")
	check(t, launch(t, am, container, "exit 4"))
	if code := exitStatus(t, scheduler, container); code != 4 {
		t.Errorf("the exit status is %d", code)
	}
	files, dir := scratch(t, user)
	finish(t, scheduler)
	wg.Wait()
	if listed := must(user.ResourceManager().Applications(t.Context(), &hadooppb.GetApplicationsRequest{ApplicationTags: request.GetApplicationTags()}))(t); len(listed) != 1 {
		t.Errorf("the submission made %d applications", len(listed))
	}

	journal := must(files.Create(t.Context(), dir+"/journal", hdfs.CreateOptions{}))(t)
	must(journal.Write([]byte("before ")))(t)
	check(t, journal.Sync(t.Context()))
	check(t, c.Failover(t.Context(), "nn"))
	must(journal.Write([]byte("after")))(t)
	check(t, errors.Join(journal.Sync(t.Context()), journal.Close()))
	if got := must(files.ReadFile(t.Context(), dir+"/journal"))(t); string(got) != "before after" {
		t.Errorf("the journal holds %q", got)
	}
}

func testDeadDataNode(t *testing.T, c *testcluster.Cluster) {
	_, dir := scratch(t, open(t, settings(t, c), hadoop.Options{}))
	disk := t.TempDir()
	alive, kill := context.WithCancel(t.Context())
	defer kill()
	ended := make(chan error, 1)
	go func() {
		_, err := c.RunAsAdmin(alive, "java", "org.apache.hadoop.hdfs.server.datanode.DataNode", "-Ddfs.datanode.data.dir=file://"+disk,
			"-Ddfs.datanode.address=127.0.0.1:0", "-Ddfs.datanode.ipc.address=127.0.0.1:0", "-Ddfs.datanode.http.address=127.0.0.1:0")
		ended <- err
	}()

	twice := hdfs.CreateOptions{Replication: 2, Overwrite: true}
	newClient := func() *hdfs.FileSystem { return must(open(t, settings(t, c), hadoop.Options{}).FileSystem(""))(t) }
	newcomerHas := func(pattern string) bool {
		if len(ended) > 0 {
			t.Fatal(<-ended)
		}
		return len(must(filepath.Glob(disk+"/current/*/current/"+pattern))(t)) > 0
	}
	// As it joins, the newcomer may lack the block key that the first DataNode uses toward it. A client that meets
	// that avoids the node for ten minutes, so each try has a new one.
	eventually(t, "a second DataNode to get a replica", func() bool {
		check(t, newClient().WriteFile(t.Context(), dir+"/closed", []byte("closed"), twice))
		return newcomerHas("finalized/*/*/blk_*")
	})
	var journal *hdfs.Writer
	eventually(t, "both DataNodes to take an open file", func() bool {
		if journal != nil {
			check(t, journal.Close())
		}
		journal = must(newClient().Create(t.Context(), dir+"/journal", twice))(t)
		must(journal.Write([]byte("journal")))(t)
		check(t, journal.Sync(t.Context()))
		return newcomerHas("rbw/blk_*")
	})
	kill()
	<-ended

	check(t, journal.Close())
	// This client has not seen the death, and the NameNode still offers the node.
	fresh := newClient()
	check(t, fresh.WriteFile(t.Context(), dir+"/new", []byte("new"), twice))
	for _, name := range []string{"closed", "journal", "new"} {
		if got := must(fresh.ReadFile(t.Context(), dir+"/"+name))(t); string(got) != name {
			t.Errorf("%s holds %q", name, got)
		}
	}
}
