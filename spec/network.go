package spec

import (
	"net/netip"
	pathpkg "path"
	"strconv"
	"strings"
)

// Network says which of a node's networks the scripts use. Left empty, it is the one by which YARN knows the node.
type Network struct {
	// Interface is a name, or a pattern such as ib*.
	Interface string `json:"interface,omitzero"`
	// CIDR is a subnet that the address must be in.
	CIDR string `json:"cidr,omitzero"`
	// RDMA is a device or a pattern, with an optional port: mlx5_1:1, mlx5_*.
	RDMA string `json:"rdma,omitzero"`
	// PortRange, as in 40000-40999, holds the reserved ports and the master's own.
	PortRange string `json:"port_range,omitzero"`
}

// Ports returns the ends of PortRange, or zeros if it is unset or not a range.
func (n Network) Ports() (first, last int) {
	from, to, _ := strings.Cut(n.PortRange, "-")
	first, last = portNumber(strings.TrimSpace(from)), portNumber(strings.TrimSpace(to))
	if first == 0 || last < first {
		return 0, 0
	}
	return first, last
}

// portNumber returns 0 for a text that is not one.
func portNumber(text string) int {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(number)
}

// firstUnprivileged is the lowest port that a container's user may open.
const firstUnprivileged = 1024

func (r *resolver) network(p path, n *Network) {
	r.pattern(p.to("interface"), n.Interface, "write a name such as ib0, or a pattern such as ib*")
	if _, err := netip.ParsePrefix(n.CIDR); n.CIDR != "" && err != nil {
		r.add(p.to("cidr"), strconv.Quote(shorten(n.CIDR))+" is not a subnet", "write it as in 10.1.0.0/16")
	}
	const rdmaForm = "write a device or a pattern, with an optional port: mlx5_1:1, mlx5_*"
	device, port, hasPort := strings.Cut(n.RDMA, ":")
	if hasPort && (device == "" || portNumber(port) == 0) {
		r.add(p.to("rdma"), strconv.Quote(shorten(n.RDMA))+" is not a device and a port", rdmaForm)
	} else {
		r.pattern(p.to("rdma"), device, rdmaForm)
	}
	switch first, _ := n.Ports(); {
	case n.PortRange == "":
	case first == 0:
		r.add(p.to("port_range"), strconv.Quote(shorten(n.PortRange))+" is not a range of ports", "write it as in 40000-40999")
	case first < firstUnprivileged:
		r.add(p.to("port_range"), "only root may open a port below 1024", "start the range higher")
	}
}

func (r *resolver) pattern(p path, pattern, suggestion string) {
	if _, err := pathpkg.Match(pattern, ""); err != nil {
		r.add(p, strconv.Quote(shorten(pattern))+" is not a name or a pattern", suggestion)
	}
}
