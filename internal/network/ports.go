package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"syscall"
)

// kernelTries bounds how often the kernel is asked for a port, since it may offer one that is claimed.
const kernelTries = 100

// Range is the ports from First to Last. The zero Range leaves the choice to the kernel.
type Range struct{ First, Last int }

// Reservation is a port that is kept for one instance.
//
// Nothing can hold a port between the moment that it is handed over and the moment, often seconds later, that
// the program binds it. So there is also a claim, which lasts until Close and which every yarnctl on the node
// respects.
type Reservation struct {
	Port int
	// hold is a net.Listener or a net.PacketConn. Nothing accepts on it: the kernel completes a peer's handshake,
	// which is all that a test of the way here needs.
	hold, claim io.Closer
}

// Reserve holds a free port of the range on every interface. The protocol is tcp or udp.
func (r Range) Reserve(ctx context.Context, protocol string) (*Reservation, error) {
	return r.reserve(ctx, &net.ListenConfig{Control: withoutReuse}, protocol, "")
}

// withoutReuse passes over a port on which old connections linger. Go could bind it, but most programs could not.
func withoutReuse(_, _ string, socket syscall.RawConn) error {
	var err error
	failed := socket.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0) })
	return errors.Join(failed, err)
}

// HandOver lets the port be bound.
func (r *Reservation) HandOver() { _ = r.hold.Close() } // nothing was ever written to it

// Close gives the port up.
func (r *Reservation) Close() {
	if r.HandOver(); r.claim != nil {
		_ = r.claim.Close()
	}
}

// Listen opens a free TCP port of the range. An empty host is every interface.
func (r Range) Listen(ctx context.Context, host string) (net.Listener, error) {
	reserved, err := r.reserve(ctx, &net.ListenConfig{}, "tcp", host)
	if err != nil {
		return nil, err
	}
	listener, _ := reserved.hold.(net.Listener)
	if reserved.claim != nil {
		_ = reserved.claim.Close() // the listener itself keeps the port from here on
	}
	return listener, nil
}

func (r Range) reserve(ctx context.Context, config *net.ListenConfig, protocol, host string) (*Reservation, error) {
	size := r.Last - r.First + 1
	tries := size
	if r == (Range{}) {
		tries = kernelTries
	}
	// From a random place, so that containers that start together do not all try the same ports.
	for n, start := 0, rand.N(size); n < tries; n++ {
		if reserved, err := open(ctx, config, protocol, host, r.First+(start+n)%size); !errors.Is(err, syscall.EADDRINUSE) {
			return reserved, err
		}
	}
	if r == (Range{}) {
		return nil, errors.New("this node has no free port")
	}
	return nil, fmt.Errorf("every %s port of network.port_range %d-%d is in use on this node; widen it", protocol, r.First, r.Last)
}

// open claims a port before it binds it, so as not to be in the way of the program that has the claim.
func open(ctx context.Context, config *net.ListenConfig, protocol, host string, port int) (r *Reservation, err error) {
	r = &Reservation{Port: port}
	if port != 0 {
		if r.claim, err = claim(ctx, protocol, port); err != nil {
			return nil, err
		}
	}
	if r.Port, r.hold, err = bind(ctx, config, protocol, net.JoinHostPort(host, strconv.Itoa(port))); err != nil {
		if r.claim != nil {
			_ = r.claim.Close()
		}
		return nil, err
	}
	if port == 0 {
		if r.claim, err = claim(ctx, protocol, r.Port); err != nil {
			r.HandOver()
			return nil, err
		}
	}
	return r, nil
}

func bind(ctx context.Context, config *net.ListenConfig, protocol, address string) (port int, hold io.Closer, err error) {
	if protocol == "udp" {
		conn, err := config.ListenPacket(ctx, protocol, address)
		if err != nil {
			return 0, nil, err
		}
		local, _ := conn.LocalAddr().(*net.UDPAddr)
		return local.Port, conn, nil
	}
	listener, err := config.Listen(ctx, protocol, address)
	if err != nil {
		return 0, nil, err
	}
	local, _ := listener.Addr().(*net.TCPAddr)
	return local.Port, listener, nil
}

// claim takes a name among Linux's abstract sockets, which all users of a network namespace share and which ends
// with its process. Where those cannot be had, it returns nil.
func claim(ctx context.Context, protocol string, port int) (io.Closer, error) {
	if runtime.GOOS != "linux" {
		return nil, nil //nolint:nilnil // see above
	}
	name, err := new(net.ListenConfig).ListenPacket(ctx, "unixgram", fmt.Sprintf("@yarnctl/%s/%d", protocol, port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, err
	}
	return name, nil
}
