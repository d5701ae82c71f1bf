//go:build cluster

package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func TestForwardCarriesTCP(t *testing.T) {
	onEach(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		id, port := u.running(u.spec(storeSpec)), echoPort(t)
		contains(t, u.exits(2, "forward", id, "x_0:80").stderr, "not an active instance")
		contains(t, u.exits(2, "forward", id, "w_0").stderr, "a service or an instance, and a port")
		forwarder := u.start("forward", id, fmt.Sprintf("w:%d", port))
		eventually(t, "it listens", func() bool { return strings.HasSuffix(forwarder.stdout.String(), "\n") })
		dial := func() *net.TCPConn {
			conn, err := net.Dial("tcp", strings.TrimSpace(forwarder.stdout.String()))
			must(t, err)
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

		closed := closedAddress(t)
		ctx, app := throughGo(t, c, id)
		if _, err := app.Dial(ctx, "w_1", closed.Port); !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), "refused") {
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
