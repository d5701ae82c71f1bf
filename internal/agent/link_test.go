package agent

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appkey"
	"github.com/yarnctl/yarnctl/internal/container/agentlink"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/testing/leakcheck"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// unreliableMaster ends each connection in another way.
type unreliableMaster struct{ streams, reports atomic.Int32 }

func (m *unreliableMaster) attach(conn *agentlink.Conn) {
	defer conn.Close()
	number := m.streams.Add(1)
	welcome := &pb.Welcome{Attempt: 2}
	if number == 1 {
		welcome.Attempt = 1 // one that has been replaced
	}
	err := agentlink.Send(conn, &pb.MasterMessage{Message: &pb.MasterMessage_Welcome{Welcome: welcome}})
	for message := new(pb.AgentMessage); err == nil && message.GetReport() == nil; {
		err = conn.Receive(message, time.Minute)
	}
	if err != nil {
		return
	}
	m.reports.Add(1)
	if number == 2 {
		// A query is still open when the connection ends.
		_ = agentlink.Send(conn, &pb.MasterMessage{Message: &pb.MasterMessage_Log{Log: &pb.LogQuery{Read: &pb.ReadLogRequest{Instance: "w_0", WaitMs: 600_000}}}})
		return
	}
	for err = agentlink.Send(conn, &pb.MasterMessage{Message: &pb.MasterMessage_Dismiss{Dismiss: &pb.Dismiss{}}}); err == nil; {
		err = conn.Receive(&pb.AgentMessage{}, time.Minute)
	}
}

func TestLinkRepeatsItsReportAndLeavesNothingBehind(t *testing.T) {
	key, err := appkey.Generate()
	if err != nil {
		t.Fatal(err)
	}
	master := &unreliableMaster{}
	config, err := appkey.TLS(key)
	port, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(err, listenErr); err != nil {
		t.Fatal(err)
	}
	defer agentlink.Listen(t.Context(), port, config, master.attach).Close()
	leaks := leakcheck.Start()
	l := newLink(&bootstrap.Container{ID: "c", Host: "127.0.0.1", Bootstrap: &pb.Bootstrap{
		Key: key, ChildOfMaster: true, OrphanTimeoutMs: time.Minute.Milliseconds(),
		Master: &pb.Endpoint{Address: port.Addr().String(), Attempt: 2},
	}}, newLogStore(t.TempDir()))
	l.report(&pb.Report{Instance: "w_0"})
	if err := l.run(t.Context()); !errors.Is(err, errDismissed) || master.reports.Load() != 2 {
		t.Errorf("after %d streams and %d reports: %v", master.streams.Load(), master.reports.Load(), err)
	}
	if err := leaks(); err != nil {
		t.Error(err)
	}
}

func TestAnExitKeepsToItsShareOfTheMaster(t *testing.T) {
	pace := &pb.Pace{TailBytes: 2, FailureTailBytes: 4}
	for want, exit := range map[string]*pb.Exit{"ef": {Code: 143, Stopped: true}, "cdef": {Code: 1}} {
		exit.Tail = &pb.LogTail{Offset: 10, Data: []byte("abcdef")}
		if tail := atPace(&pb.Report{Exit: exit}, pace).GetExit().GetTail(); string(tail.GetData()) != want || tail.GetOffset() != int64(16-len(want)) {
			t.Errorf("%v became %v", exit, tail)
		}
	}
}
