package krb

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

var testKey = key{KeyType: 18, KeyValue: bytes.Repeat([]byte{7}, 32)}

func be32(n int) []byte          { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
func counted(data []byte) []byte { return append(be32(len(data)), data...) }

func cachedPrincipal(name string) []byte {
	p := must(parsePrincipal(name))
	data := slices.Concat(be32(1), be32(len(p.parts)), counted([]byte(p.realm)))
	for _, part := range p.parts {
		data = append(data, counted([]byte(part))...)
	}
	return data
}

func cacheEntry(client, server string, end time.Time) []byte {
	wire := messages.Ticket{TktVNO: 5, Realm: "A", SName: must(parsePrincipal(server)).wireName(), EncPart: types.EncryptedData{Cipher: []byte("opaque")}}
	return slices.Concat(cachedPrincipal(client), cachedPrincipal(server), []byte{0, 18}, counted(testKey.KeyValue),
		be32(1), be32(1), be32(int(end.Unix())), be32(0), []byte{0}, be32(0),
		be32(1), []byte{0, 2}, counted([]byte{127, 0, 0, 1}), be32(0), counted(must(wire.Marshal())), be32(0))
}

// cacheFile returns a cache of owner with a ticket for each server, and last a ticket-granting one.
func cacheFile(owner string, end time.Time, servers ...string) string {
	data := slices.Concat([]byte{5, 4, 0, 12, 0, 1, 0, 8}, make([]byte, 8), cachedPrincipal(owner))
	for _, server := range append(servers, "krbtgt/A@A") {
		data = append(data, cacheEntry(owner, server, end)...)
	}
	return string(data)
}

func inHours(n int) time.Time {
	return time.Now().Add(time.Duration(n) * time.Hour).Truncate(time.Second)
}

func login(t *testing.T, opts Options) *Client {
	t.Helper()
	c, err := Login(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func loginError(t *testing.T, opts Options) error {
	c, err := Login(t.Context(), opts)
	if err == nil {
		_ = c.Close()
	}
	return err
}

func contextError(t *testing.T, c *Client, server string) error {
	_, _, err := c.NewContext(t.Context(), server)
	return err
}

func TestCachedServiceTicketsNeedNoKDC(t *testing.T) {
	writeFile(t, useConfig(t, ""), cacheFile("alice@A", inHours(1), "krb5_ccache_conf_data/pa_type@X-CACHECONF:", "yarn/rm@A", "HTTP/rm"))
	c := login(t, Options{Principal: "alice"})
	for _, server := range []string{"yarn/rm@A", "yarn/rm", "HTTP/rm@A"} {
		if err := contextError(t, c, server); err != nil {
			t.Errorf("%s: %v", server, err)
		}
	}
	wantError(t, contextError(t, c, "hdfs/nn@A"), "gives a KDC for the realm A", "[realms]")
	_ = c.Close()
	wantError(t, contextError(t, c, "yarn/rm@A"), "is closed")
}

func TestUnusableCaches(t *testing.T) {
	path := useConfig(t, "")
	wantError(t, loginError(t, Options{}), "no Kerberos ticket in "+path, "run kinit")

	writeFile(t, path, cacheFile("alice@A", inHours(-1)))
	wantError(t, loginError(t, Options{}), "ticket of alice@A", "expired at", "run kinit")

	whole := cacheFile("alice@A", inHours(1))
	writeFile(t, path, whole)
	wantError(t, loginError(t, Options{Principal: "bob"}), "is for alice@A, not bob", "run kinit bob")

	headerEnd := len(whole) - len(cacheEntry("alice@A", "krbtgt/A@A", inHours(1)))
	for size := range len(whole) {
		writeFile(t, path, whole[:size])
		if size == headerEnd {
			wantError(t, loginError(t, Options{}), "no Kerberos ticket")
		} else {
			wantError(t, loginError(t, Options{}), "truncated or damaged", "run kinit")
		}
	}

	for name, want := range map[string]string{"API:": "not supported", "MEMORY:x": "not supported", "KCM:": "no KCM daemon answers"} {
		useConfig(t, "[libdefaults]\nkcm_socket = "+path+".socket")
		t.Setenv("KRB5CCNAME", name)
		wantError(t, loginError(t, Options{}), name, want, "KRB5CCNAME=FILE:")
	}
}

func TestCacheBeingAppendedTo(t *testing.T) {
	writeFile(t, useConfig(t, ""), cacheFile("alice@A", inHours(1))+string(cacheEntry("alice@A", "yarn/rm@A", inHours(1))[:40]))
	if got := login(t, Options{}).Principal(); got != "alice@A" {
		t.Errorf("logged in as %s", got)
	}
}

func TestClientFollowsItsOwnCacheOnly(t *testing.T) {
	dir := filepath.Dir(useConfig(t, ""))
	t.Setenv("KRB5CCNAME", "DIR:"+dir)
	first, second := inHours(1), inHours(3)
	writeFile(t, dir+"/tkt", cacheFile("alice@A", first, "yarn/rm@A"))
	c := login(t, Options{})

	writeFile(t, dir+"/tktBob", cacheFile("bob@A", inHours(9), "yarn/rm@A"))
	writeFile(t, dir+"/primary", "tktBob\n")
	c.now = func() time.Time { return inHours(2) }
	wantError(t, contextError(t, c, "yarn/rm@A"), "ticket of alice@A", "expired at")
	if got := c.Expires(); !got.Equal(first) {
		t.Errorf("expires %v after bob's login, want %v", got, first)
	}

	writeFile(t, dir+"/tkt", cacheFile("alice@A", second, "yarn/rm@A"))
	if err := contextError(t, c, "yarn/rm@A"); err != nil || !c.Expires().Equal(second) {
		t.Errorf("after a renewal: %v, expires %v, want %v", err, c.Expires(), second)
	}
}

func TestSilentKCMDaemon(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener := must(net.Listen("unix", socket))
	defer listener.Close()
	useConfig(t, "[libdefaults]\nkcm_socket = "+socket)
	t.Setenv("KRB5CCNAME", "KCM:")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Login(ctx, Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func FuzzFileCache(f *testing.F) {
	f.Add([]byte(cacheFile("alice@A", inHours(1), "HTTP/rm")))
	f.Add([]byte("\x05\x03\x00\x00\x00\x01\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parseFileCache("f", data); err == nil && len(c.owner.parts) == 0 {
			t.Error("accepted a cache without an owner")
		}
	})
}

func FuzzKCM(f *testing.F) {
	var replies []byte
	for _, payload := range [][]byte{[]byte("0\x00"), cachedPrincipal("alice@A"), make([]byte, kcmUUIDSize), cacheEntry("alice@A", "krbtgt/A@A", inHours(1))} {
		replies = slices.Concat(replies, be32(4+len(payload)), be32(0), be32(0), payload)
	}
	f.Add(replies)
	f.Fuzz(func(t *testing.T, data []byte) {
		daemon := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}
		if c, err := queryKCM(daemon, ""); err == nil && len(c.owner.parts) == 0 {
			t.Error("accepted a cache without an owner")
		}
	})
}
