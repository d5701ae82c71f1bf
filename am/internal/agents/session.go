package agents

import (
	"context"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/container/agentlink"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// replyTimeout is how long an agent may take to answer, past any wait that it was allowed.
	replyTimeout = 15 * time.Second
	// lastSendWithin is short because the master's end waits for it.
	lastSendWithin = time.Second
)

// session is one connection of one agent. It has a goroutine for sending only while there is something to send.
type session struct {
	conn *agentlink.Conn
	// done is closed at its end.
	done   chan struct{}
	sender sync.WaitGroup

	mu        sync.Mutex
	outbox    []*pb.MasterMessage
	sending   bool
	ended     bool
	queries   map[uint64]chan *pb.LogReply
	lastQuery uint64
}

func newSession(conn *agentlink.Conn) *session {
	return &session{conn: conn, done: make(chan struct{})}
}

func (s *session) post(message *pb.MasterMessage) {
	if s.enqueue(message) {
		go s.flush()
	}
}

// answer is post for the session's own goroutine, which may as well do the sending.
func (s *session) answer(message *pb.MasterMessage) {
	if s.enqueue(message) {
		s.flush()
	}
}

// enqueue reports whether the caller must flush.
func (s *session) enqueue(message *pb.MasterMessage) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false
	}
	s.outbox = append(s.outbox, message)
	if s.sending {
		return false
	}
	s.sending = true
	s.sender.Add(1)
	return true
}

func (s *session) flush() {
	defer s.sender.Done()
	for {
		s.mu.Lock()
		messages := s.outbox
		s.outbox = nil
		s.sending = len(messages) > 0
		s.mu.Unlock()
		if len(messages) == 0 {
			return
		}
		if agentlink.Send(s.conn, messages...) != nil {
			s.conn.Close() // which the receiver notices
		}
	}
}

// finish ends the session once what has been posted is sent, because the orders to exit come just as the master shuts down.
func (s *session) finish() {
	s.mu.Lock()
	if !s.ended {
		s.ended = true
		close(s.done)
	}
	s.mu.Unlock()
	defer time.AfterFunc(lastSendWithin, s.conn.Close).Stop()
	s.sender.Wait()
	s.conn.Close()
}

// query asks the agent for part of a log, and returns nil if no answer comes.
func (s *session) query(ctx context.Context, request *pb.ReadLogRequest) *pb.ReadLogResponse {
	replied := make(chan *pb.LogReply, 1)
	s.mu.Lock()
	s.lastQuery++
	id := s.lastQuery
	if s.queries == nil {
		s.queries = map[uint64]chan *pb.LogReply{}
	}
	s.queries[id] = replied
	s.mu.Unlock()
	defer s.resolve(&pb.LogReply{Request: id})

	s.post(&pb.MasterMessage{Message: &pb.MasterMessage_Log{Log: &pb.LogQuery{Request: id, Read: request}}})
	select {
	case reply := <-replied:
		return reply.GetResponse()
	case <-time.After(time.Duration(request.GetWaitMs())*time.Millisecond + replyTimeout):
	case <-s.done:
	case <-ctx.Done():
	}
	return nil
}

func (s *session) resolve(reply *pb.LogReply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if replied := s.queries[reply.GetRequest()]; replied != nil {
		replied <- reply
		delete(s.queries, reply.GetRequest())
	}
}
