// Package agents is the master's end of its link to the agent in each container. It holds their streams, turns the
// supervisor's actions into orders and the agents' reports into events, and fetches logs and tunnels from them.
package agents

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/container/agentlink"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// logsInTransit is shared among the log queries in progress, so that many busy logs at once cannot fill the
	// master's memory. Each gets at least minLogReply.
	logsInTransit = 8 << 20
	minLogReply   = 8 << 10
)

// Hub holds the streams of an attempt's agents.
type Hub struct {
	orders Orders
	emit   func(supervisor.Event)
	sample func(*pb.Usage)
	tails  *tails
	clocks clocks
	// reading counts the log queries in progress.
	reading atomic.Int64
	// tunnels holds a *pendingTunnel for each ticket.
	tunnels sync.Map

	// eventOrder keeps the events about one container in the order in which its streams replaced each other.
	eventOrder sync.Mutex

	mu       sync.Mutex
	sessions map[string]*session // by container
	tokens   *pb.MasterMessage   // the latest, for agents that attach after it was sent
	isolated bool                // the master cannot reach the ResourceManager
}

// NewHub returns a hub that passes what agents say to emit, and their usage to sample, which must not block.
func NewHub(orders Orders, emit func(supervisor.Event), sample func(*pb.Usage)) *Hub {
	return &Hub{orders: orders, emit: emit, sample: sample, tails: newTails(), sessions: map[string]*session{}}
}

// Attach serves one agent's connection, until that breaks or ctx ends.
func (h *Hub) Attach(ctx context.Context, conn *agentlink.Conn) {
	s := newSession(conn)
	defer s.finish()
	defer conn.Close()
	defer context.AfterFunc(ctx, s.finish)()
	first := &pb.AgentMessage{}
	if conn.Receive(first, 0) != nil || first.GetHello().GetContainer() == "" {
		return
	}
	container := first.GetHello().GetContainer()
	s.answer(&pb.MasterMessage{Message: &pb.MasterMessage_Welcome{Welcome: &pb.Welcome{Attempt: int32(h.orders.Attempt), Time: time.Now().UnixMicro()}}})
	h.open(first.GetHello(), s)
	defer h.close(container, s)
	defer h.clocks.forget(s)

	for heartbeat := shortestHeartbeat; ; {
		message := &pb.AgentMessage{}
		if conn.Receive(message, heartbeat) != nil {
			return
		}
		if report := message.GetReport(); report != nil {
			h.tails.keep(report)
			h.emit(supervisor.Reported{Container: container, Report: report})
		} else if report := message.GetTasks(); report != nil {
			h.emit(supervisor.TasksReported{Report: report})
		} else if reply := message.GetLog(); reply != nil {
			s.resolve(reply)
		} else if question := message.GetClock(); question != nil {
			heartbeat = h.answerHeartbeat(s, question)
		} else if usage := message.GetUsage(); usage != nil {
			h.sample(usage)
		}
	}
}

// answerHeartbeat returns the time until the next.
func (h *Hub) answerHeartbeat(s *session, question *pb.ClockQuestion) time.Duration {
	h.mu.Lock()
	pace := paceFor(len(h.sessions), time.Now())
	h.mu.Unlock()
	s.answer(&pb.MasterMessage{Message: &pb.MasterMessage_Clock{Clock: &pb.ClockReading{AskedAt: question.GetAskedAt(), Time: time.Now().UnixMicro(), Pace: pace}}})
	h.clocks.note(s, question)
	return time.Duration(pace.GetHeartbeatMs()) * time.Millisecond
}

func (h *Hub) open(hello *pb.Hello, s *session) {
	container := hello.GetContainer()
	h.eventOrder.Lock()
	defer h.eventOrder.Unlock()
	h.mu.Lock()
	if old := h.sessions[container]; old != nil {
		old.conn.Close()
	}
	h.sessions[container] = s
	if h.tokens != nil {
		s.post(h.tokens)
	}
	if h.isolated {
		s.post(standing(true))
	}
	h.mu.Unlock()
	h.emit(supervisor.Attached{Container: container, Assignment: hello.GetAssignment(), Started: hello.GetStarted(), Tasks: hello.GetTasks()})
}

func (h *Hub) close(container string, s *session) {
	h.eventOrder.Lock()
	defer h.eventOrder.Unlock()
	if h.session(container) == s {
		h.mu.Lock()
		delete(h.sessions, container)
		h.mu.Unlock()
		h.emit(supervisor.Detached{Container: container})
	}
}

func (h *Hub) session(container string) *session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[container]
}

// Perform passes an action on to the agent that it concerns, if that is connected. One that is not gets its
// orders again when it attaches.
func (h *Hub) Perform(action supervisor.Action) {
	if container, order := h.orders.translate(action); order != nil {
		if s := h.session(container); s != nil {
			s.post(order)
		}
	}
}

// Saved tells a container's agent that it need not keep an instance's exit. If it is not connected, the next one covers it.
func (h *Hub) Saved(container, instance string) {
	if s := h.session(container); s != nil {
		s.post(&pb.MasterMessage{Message: &pb.MasterMessage_Saved{Saved: &pb.Saved{Instance: instance}}})
	}
}

// SetIsolated tells every agent, now and when it attaches, whether it must look for a later master itself.
func (h *Hub) SetIsolated(isolated bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if isolated == h.isolated {
		return
	}
	h.isolated = isolated
	for _, s := range h.sessions {
		s.post(standing(isolated))
	}
}

func standing(isolated bool) *pb.MasterMessage {
	return &pb.MasterMessage{Message: &pb.MasterMessage_Standing{Standing: &pb.Standing{Isolated: isolated}}}
}

// ShareTokens hands fresh tokens to every agent, now and when it attaches.
func (h *Hub) ShareTokens(tokens []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tokens = &pb.MasterMessage{Message: &pb.MasterMessage_Tokens{Tokens: tokens}}
	for _, s := range h.sessions {
		s.post(h.tokens)
	}
}

// Tails returns the ends of the logs of ended instances, for the history.
func (h *Hub) Tails() map[string]*pb.LogTail { return h.tails.all() }

// Warnings describes trouble that the agents have shown, for users to see.
func (h *Hub) Warnings() []string { return h.clocks.warnings() }

// ReadLog reads from the stored end of an instance's log if that has the offset, and else from its agent. It returns
// nil if neither has that part. The caller must bound the request's wait.
func (h *Hub) ReadLog(ctx context.Context, container string, request *pb.ReadLogRequest) *pb.ReadLogResponse {
	if response := h.tails.read(request); response != nil {
		return response
	}
	if s := h.session(container); s != nil {
		share := uint32(max(logsInTransit/h.reading.Add(1), minLogReply))
		defer h.reading.Add(-1)
		request.MaxBytes = min(cmp.Or(request.GetMaxBytes(), share), share)
		if response := s.query(ctx, request); response != nil {
			return response
		}
	}
	// The agent may have reported its end and left while we waited.
	return h.tails.read(request)
}
