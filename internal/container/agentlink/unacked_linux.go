package agentlink

import (
	"net"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged covers the time in which data is on its way, when the kernel sends no keepalives.
func limitUnacknowledged(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // failing that, the heartbeats notice
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter.Milliseconds()))
		})
	}
}
