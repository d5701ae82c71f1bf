package hdfs

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	library "github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// answerFunc answers one of the library's NameNode calls.
type answerFunc func(ctx context.Context, method string, request []byte) (proto.Message, error)

// session is a client of the library that serves one stream of one file. The
// library takes no contexts and is not safe to share; a session gives it a
// lifetime, at whose end its calls fail and its sockets close.
type session struct {
	*library.Client
	ctx    context.Context
	end    context.CancelCauseFunc
	bridge *bridge
	// readErr holds the error of a DataNode's connection, which the library hides if it has part of a packet to give.
	readErr atomic.Pointer[error]
}

// sessionConn notes a failed read in its session.
type sessionConn struct {
	net.Conn
	session *session
}

func (c sessionConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.session.readErr.Store(&err)
	}
	return n, err
}

func (f *FileSystem) newSession(ctx context.Context, answer answerFunc) (*session, error) {
	defaults, err := f.serverDefaults(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.bridge = &bridge{ctx: s.ctx, answer: answer}
	opts := library.ClientOptions{
		Addresses:           []string{"bridge"},
		User:                "bridge",
		UseDatanodeHostname: f.opts.UseHostnames,
		NamenodeDialFunc:    func(context.Context, string, string) (net.Conn, error) { return s.bridge, nil },
		DatanodeDialFunc: func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := f.dialDataNode(s.ctx, address)
			return sessionConn{conn, s}, err
		},

		DataTransferProtection:             f.opts.TransferProtection,
		SkipSaslForPrivilegedDatanodePorts: true,
	}
	if defaults.GetEncryptDataTransfer() {
		opts.DataTransferProtection = library.DataTransferProtectionPrivacy
		opts.SkipSaslForPrivilegedDatanodePorts = false
	}
	s.Client, err = library.NewClient(opts)
	if err != nil {
		s.end(err)
		return nil, err
	}
	f.spawn(func() {
		select {
		case <-s.ctx.Done():
		case <-f.ctx.Done():
			s.end(context.Cause(f.ctx))
		}
		_ = s.Close() // it closes only the bridge
	})
	return s, nil
}

// interrupted returns why the library failed, if the context or the NameNode was the cause, and else nil. The
// library's own error does not tell: it turns the NameNode's errors into text, and knows nothing of contexts.
func (s *session) interrupted() error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.bridge.mu.Lock()
	defer s.bridge.mu.Unlock()
	return s.bridge.err
}

// forward passes a call to the NameNode as it is.
func (f *FileSystem) forward(ctx context.Context, method string, request []byte) (proto.Message, error) {
	if method == "getServerDefaults" {
		defaults, err := f.serverDefaults(ctx)
		return &hadooppb.GetServerDefaultsResponse{ServerDefaults: defaults}, err
	}
	response := verbatim(nil)
	return response, f.namenode.Call(ctx, method, verbatim(request), response)
}

// verbatim wraps encoded bytes in a message with no known fields, which marshals to those same bytes.
func verbatim(encoded []byte) proto.Message {
	m := &emptypb.Empty{}
	m.ProtoReflect().SetUnknown(encoded)
	return m
}

// bridge is a fake connection to a NameNode, through which the library's calls reach our own RPC client. The library
// writes a whole frame and then reads the reply, so Write makes the call and Read returns its result.
type bridge struct {
	ctx    context.Context
	answer answerFunc

	mu    sync.Mutex
	reply bytes.Buffer
	err   error // of the last call that failed
}

func (b *bridge) Write(frame []byte) (int, error) {
	// The preamble and the connection context are no calls, and expect no reply.
	messages, _ := ipc.ReadFrame(bytes.NewReader(frame))
	if len(messages) < 3 {
		return len(frame), nil
	}
	var call hadooppb.RpcRequestHeader
	var method hadooppb.RequestHeader
	if err := errors.Join(proto.Unmarshal(messages[0], &call), proto.Unmarshal(messages[1], &method)); err != nil {
		return 0, err
	}
	var body []byte
	var failure error
	// The library renews its lease every second, even with no file open.
	if method.GetMethodName() != "renewLease" {
		var response proto.Message
		response, failure = b.answer(b.ctx, method.GetMethodName(), messages[2])
		if failure == nil {
			body, failure = proto.Marshal(response)
		}
	}

	// Send a failure as an error reply. If the connection itself failed, the library would stop using it.
	header := &hadooppb.RpcResponseHeader{CallId: new(uint32(call.GetCallId())), Status: hadooppb.RpcResponseHeader_SUCCESS.Enum()}
	b.mu.Lock()
	defer b.mu.Unlock()
	if failure != nil {
		b.err = failure
		header.Status = hadooppb.RpcResponseHeader_ERROR.Enum()
	}
	head, err := proto.Marshal(header)
	b.reply.Write(ipc.Frame(head, body))
	return len(frame), err
}

func (b *bridge) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reply.Read(p)
}

func (*bridge) Close() error                     { return nil }
func (*bridge) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*bridge) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*bridge) SetDeadline(time.Time) error      { return nil }
func (*bridge) SetReadDeadline(time.Time) error  { return nil }
func (*bridge) SetWriteDeadline(time.Time) error { return nil }
