package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// Range is the ports from First to Last. The zero Range leaves the choice to the kernel.
type Range struct{ First, Last int }

// Listen opens a free TCP port of the range. An empty host is every interface.
func (r Range) Listen(ctx context.Context, host string) (net.Listener, error) {
	return firstFree(r, func(port string) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	})
}

// Reserve holds a free port of the range on every interface, until the hold is closed. The protocol is tcp or
// udp. A TCP port takes connections and drops them, so that a peer can test the way to it.
func (r Range) Reserve(ctx context.Context, protocol string) (port int, hold io.Closer, err error) {
	if protocol == "udp" {
		conn, err := firstFree(r, func(port string) (net.PacketConn, error) {
			return new(net.ListenConfig).ListenPacket(ctx, "udp", ":"+port)
		})
		if err != nil {
			return 0, nil, err
		}
		return portOf(conn.LocalAddr()), conn, nil
	}
	listener, err := r.Listen(ctx, "")
	if err != nil {
		return 0, nil, err
	}
	// Nothing accepts: the kernel completes the handshake, and resets what is queued when the hold is closed.
	return portOf(listener.Addr()), listener, nil
}

func portOf(address net.Addr) int {
	_, port, _ := net.SplitHostPort(address.String())
	number, _ := strconv.Atoi(port)
	return number
}

// firstFree starts at random, since a port that another container has just let go of is about to be used.
func firstFree[T any](r Range, open func(port string) (T, error)) (opened T, err error) {
	size := r.Last - r.First + 1
	start := rand.N(size)
	for n := range size {
		opened, err = open(strconv.Itoa(r.First + (start+n)%size))
		if !errors.Is(err, syscall.EADDRINUSE) {
			return opened, err
		}
	}
	if r == (Range{}) {
		return opened, errors.New("this node has no free port")
	}
	return opened, fmt.Errorf("every port of network.port_range %d-%d is in use on this node", r.First, r.Last)
}
