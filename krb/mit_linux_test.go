//go:build cluster && slow

package krb

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// isolated runs test in a copy of this process that has user and mount namespaces of its own, so
// that it cannot touch the real user's keyrings or KCM daemon.
func isolated(t *testing.T, test func()) {
	const marker = "KRB_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		test()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if out := run(t, cmd); !strings.Contains(out, "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not run:\n%s", out)
	}
}

func TestKeyringCaches(t *testing.T) {
	isolated(t, func() {
		// A session keyring belongs to a thread and to the programs that it starts.
		runtime.LockOSThread()
		must(unix.KeyctlJoinSessionKeyring("krb-test"))
		r := startRealm(t, "HADOOP.TEST")
		useRealms(t, "", r)
		for _, name := range []string{"persistent:0", "session:collection", "user:collection", "legacy"} {
			t.Log(name)
			checkCacheType(t, r, "KEYRING:"+name)
		}
		const one = "KEYRING:session:other:named" // a single cache, which kinit must be told to overwrite
		checkCacheType(t, r, one, "-c", one)
	})
}

func TestKCMCache(t *testing.T) {
	isolated(t, func() {
		daemon := tool(t, "heimdal-kcm", "kcm", "--config-file=/dev/null")
		// It listens under /run whatever it is told.
		if err := unix.Mount("tmpfs", "/run", "tmpfs", 0, ""); err != nil {
			t.Fatal(err)
		}
		r := startRealm(t, "HADOOP.TEST")
		useRealms(t, "", r)
		startDaemon(t, daemon, "unix", kcmDefaultSocket)
		checkCacheType(t, r, "KCM:")
	})
}
