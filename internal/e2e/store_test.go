//go:build cluster

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testcluster"
)

const storeSpec = `
services:
  w:
    instances: 2
    resources: {memory: 128, vcores: 1}
    script: |
      yarnctl kv put current "up/$YARNCTL_RANK" "$YARNCTL_INSTANCE" --own
      yarnctl kv put current leader "$YARNCTL_INSTANCE" --if-missing && echo elected
      echo "told $(yarnctl kv get current "go/$YARNCTL_RANK" --wait)"
`

// throughGo returns an application as a Go program on the user's machine sees it.
func throughGo(t *testing.T, c *testcluster.Cluster, id string) (context.Context, *client.Application) {
	t.Helper()
	c.Setenv(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	yarn := client.New(client.Options{})
	t.Cleanup(yarn.Close)
	app, err := yarn.Application(ctx, id)
	if err != nil {
		t.Fatal(err)
	}
	return ctx, app
}

func TestStoreSurvivesItsMaster(t *testing.T) {
	onEach(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		id := u.submit(u.spec(storeSpec))
		contains(t, u.ok("kv", "get", id, "up/0", "--wait")+u.ok("kv", "get", id, "up/1", "--wait"), "w_0\nw_1\n")
		u.awaitLog(id, "exists already")
		watcher := u.start("kv", "watch", id, "up/", "--existing")
		contains(t, u.exits(2, "kv", "get", id, "none").stderr, `has no key "none"`)
		u.exits(4, "kv", "get", id, "none", "--wait", "--timeout", "200ms")
		contains(t, u.exits(2, "kv", "put", id, "k", "v", "--owner", "w_7").stderr, `no instance "w_7"`)
		contains(t, u.exits(2, "kv", "put", id, "\xff", "v").stderr, "UTF-8")
		u.ok("kv", "put", id, "rate", "1")
		u.exits(1, "kv", "put", id, "rate", "3", "--if-value", "2")
		u.ok("kv", "put", id, "rate", "\xff", "--if-value", "1")
		u.ok("kv", "put", id, "gone", "")
		contains(t, u.ok("kv", "del", id, "go", "--prefix", "--json"), `"deleted": 1`)

		ctx, app := throughGo(t, c, id)
		large := make([]byte, 16<<20)
		_, _ = rand.Read(large)
		if err := app.KV().Put(ctx, "large", make([]byte, len(large)+1)); !errors.Is(err, client.ErrLimit) {
			t.Errorf("a value over the limit: %v", err)
		}
		if err := app.KV().Put(ctx, "large", large); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the watch has begun", func() bool { return strings.Contains(watcher.stdout.String(), "up/1") })

		if err := syscall.Kill(masterPID(t, c, id), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		if got, err := app.KV().Get(ctx, "large"); err != nil || !bytes.Equal(got, large) {
			t.Fatalf("from the next master: %d bytes, %v", len(got), err)
		}
		if _, err := app.KV().Get(ctx, "gone"); !errors.Is(err, client.ErrNoKey) || u.status(id).Attempt != 2 {
			t.Errorf("a deleted key, in attempt %d: %v", u.status(id).Attempt, err)
		}
		contains(t, u.ok("kv", "get", id, "rate", "--json"), `"value_base64": "/w=="`)

		u.ok("kv", "put", id, "go/0", "to stop")
		u.awaitRunning(id, 1)
		if keys := u.ok("kv", "ls", id, "up/", "--values"); keys != "up/1\tw_1\n" {
			t.Errorf("after w_0 has ended, the store holds %q", keys)
		}
		eventually(t, "the watcher has seen it", func() bool { return strings.Contains(watcher.stdout.String(), "delete\tup/0") })
		u.ok("kv", "put", id, "go/1", "to stop")
		u.ok("wait", id)
		if r := watcher.wait(); r.code != 0 || !strings.HasPrefix(r.stdout, "put\tup/0\tw_0\nput\tup/1\tw_1\ndelete\tup/0\n") {
			t.Errorf("the watcher: %v", r)
		}
		if logs := u.ok("logs", id); strings.Count(logs, "elected") != 1 || strings.Count(logs, "told to stop") != 2 {
			t.Errorf("want one leader, and both told:\n%s", logs)
		}
		contains(t, u.exits(2, "kv", "get", id, "rate").stderr, "has ended")
	})
}

func TestFullStoreFitsItsMaster(t *testing.T) {
	c := testcluster.Simple(t)
	u := clusterUser(t, c)
	id := u.running(u.spec(storeSpec))
	ctx, app := throughGo(t, c, id)
	large := make([]byte, 15<<20)
	var crowd sync.WaitGroup
	for n := range 16 {
		crowd.Go(func() {
			key := fmt.Sprint(n % 4)
			for range 2 {
				err := app.KV().Put(ctx, key, large)
				if got, getErr := app.KV().Get(ctx, key); errors.Join(err, getErr) != nil || len(got) != len(large) {
					t.Errorf("%d bytes, %v, %v", len(got), err, getErr)
				}
			}
		})
	}
	crowd.Wait()
	if err := app.KV().Put(ctx, "more", large); !errors.Is(err, client.ErrLimit) || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("a full store: %v", err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", masterPID(t, c, id)))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var peak int
	if _, scanErr := fmt.Sscan(after, &peak); errors.Join(err, scanErr) != nil || peak > 450<<10 || u.status(id).Attempt != 1 {
		t.Errorf("the master of 512 MiB peaked at %d KiB, and is in attempt %d (%v, %v)", peak, u.status(id).Attempt, err, scanErr)
	}
	t.Logf("the master peaked at %d MiB", peak>>10)
}

func TestRetryStartsWithAnEmptyStore(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	u.ok("wait", u.submit(u.spec(`
max_attempts: 2
services:
  w:
    resources: {memory: 128, vcores: 1}
    script: yarnctl kv put current once 1 --if-missing && test "$YARNCTL_INSTANCE" = w_1
`)))
}

func TestLeaseEndsAnAbandonedApplication(t *testing.T) {
	c := testcluster.Simple(t)
	u := clusterUser(t, c)
	ctx, app := throughGo(t, c, u.submit(u.spec(storeSpec)))
	var last client.Transition
	for event, err := range app.Transitions(ctx) {
		if last = event; err == nil && event.Instance.State == client.InstanceRunning {
			err = app.RenewLease(ctx, time.Second)
		}
		if err != nil && !errors.Is(err, client.ErrEnded) {
			t.Fatal(err)
		}
	}
	_, err := app.Wait(ctx, client.WaitOptions{})
	if failed, ok := errors.AsType[*client.FailedError](err); !ok || failed.Verdict.Cause != client.CauseKilled || last.Instance.State != client.InstanceKilled {
		t.Fatalf("it ended with %v, and the last event was %+v", err, last)
	}
	contains(t, err.Error(), "has not been heard from")
}

// echoPort returns a port of this machine, and so of every node, that sends back whatever it is sent.
func echoPort(t *testing.T) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestForwardCarriesTCP(t *testing.T) {
	onEach(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		id, port := u.running(u.spec(storeSpec)), echoPort(t)
		contains(t, u.exits(2, "forward", id, "x_0:80").stderr, "not an active instance")
		contains(t, u.exits(2, "forward", id, "w_0").stderr, "an instance and a port")
		forwarder := u.start("forward", id, fmt.Sprintf("w:%d", port))
		eventually(t, "it listens", func() bool { return strings.HasSuffix(forwarder.stdout.String(), "\n") })
		dial := func() *net.TCPConn {
			conn, err := net.Dial("tcp", strings.TrimSpace(forwarder.stdout.String()))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			_ = conn.SetDeadline(time.Now().Add(patience))
			return conn.(*net.TCPConn)
		}
		// This one never reads, so every buffer on its way fills up.
		go func(stalled net.Conn) { _, _ = io.Copy(stalled, rand.Reader) }(dial())
		sent := make([]byte, 8<<20)
		_, _ = rand.Read(sent)
		roundTrip := func() {
			conn := dial()
			go func() {
				_, _ = conn.Write(sent)
				_ = conn.CloseWrite()
			}()
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d of %d bytes came back: %v\n%s", len(got), len(sent), err, forwarder.stderr.String())
			}
		}
		roundTrip()
		u.ok("kill", id, "w_0")
		u.awaitRunning(id, 1)
		roundTrip()

		closed, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		closed.Close()
		ctx, app := throughGo(t, c, id)
		if _, err := app.Dial(ctx, "w_1", closed.Addr().(*net.TCPAddr).Port); !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), "refused") {
			t.Errorf("a closed port: %v", err)
		}
		if _, err := app.Dial(ctx, "w_0", port); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("an instance that has ended: %v", err)
		}
		u.ok("stop", id)
		if r := forwarder.wait(); r.code != 0 {
			t.Errorf("after the application's end: %v", r)
		}
	})
}
