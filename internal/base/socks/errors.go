package socks

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
)

// greetingSize is the length of a proxy's first answer, which it gives before it hears where to connect.
const greetingSize = 2

// ProxyError means that the proxy itself is down, or refuses. It says nothing of the server behind it.
type ProxyError struct{ Problem, Advice string }

func (e *ProxyError) Error() string { return e.Problem + "; " + e.Advice }

func (p Proxy) fault(problem, advice string) error {
	return &ProxyError{"the SOCKS proxy at " + p.address + " " + problem, advice}
}

// TargetError means that the proxy works, and could not connect to the server.
type TargetError struct {
	proxy, reason string
	maybeRefused  bool
}

func (e *TargetError) Error() string { return e.reason + ", by way of the SOCKS proxy at " + e.proxy }

// Is matches ECONNREFUSED if that may be what the proxy met.
func (e *TargetError) Is(target error) bool { return e.maybeRefused && target == syscall.ECONNREFUSED }

// failure explains an error that came after the proxy had sent so many bytes.
func (p Proxy) failure(ctx context.Context, err error, received int) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
	}
	return &net.OpError{Op: "dial", Net: "tcp", Err: p.explain(err, received)}
}

// explain goes by the library's words, since it has no types for a proxy's answers.
func (p Proxy) explain(err error, received int) error {
	const start = "start it, as with ssh -D, or correct its address"
	text := err.Error()
	network, _ := errors.AsType[net.Error](err)
	timedOut := network != nil && network.Timeout()
	_, reply, replied := strings.Cut(text, "unknown error ")
	switch {
	case received < greetingSize && timedOut:
		return p.fault("does not answer", start)
	case received < greetingSize:
		return p.fault("is down ("+finalReason(text)+")", start)
	case strings.Contains(text, "unexpected protocol version"):
		return p.fault("does not speak SOCKS 5", "correct its address")
	case strings.Contains(text, "no acceptable authentication"):
		return p.fault("refuses those who do not log in", "use one that needs no password, such as ssh -D")
	case strings.Contains(reply, "not allowed"), strings.Contains(reply, "not supported"):
		return p.fault("refuses ("+reply+")", "ask its administrator to allow the cluster's hosts and ports")
	case timedOut:
		return context.DeadlineExceeded
	case replied:
		return &TargetError{p.address, reply, reply == "connection refused" || strings.HasPrefix(reply, "general")}
	}
	// ssh hangs up without a word, whatever went wrong.
	return &TargetError{p.address, "a closed port or an unknown host", true}
}

// finalReason returns the reason with which the network's errors end.
func finalReason(text string) string {
	reason := strings.TrimSpace(text[strings.LastIndex(text, ":")+1:])
	if strings.HasSuffix(reason, "EOF") {
		return "it hangs up"
	}
	return reason
}
