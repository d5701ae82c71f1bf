package agentlink

import "net"

// limitUnacknowledged has nothing to do, since a local run has no other node.
func limitUnacknowledged(*net.TCPConn) {}
