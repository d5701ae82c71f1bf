package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yarnctl/yarnctl/internal/agent/chans"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/agentlink"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// firstContactTimeout is short because an agent that never reached its master is probably behind a firewall.
const firstContactTimeout = 30 * time.Second

// reconnectPause grows with the master's silence, since each try also asks the ResourceManager.
var reconnectPause = pause.Growing{Divisor: 8, Shortest: 200 * time.Millisecond, Longest: 10 * time.Second}

var errDismissed = errors.New("dismissed")

// link is the agent's stream to whichever master is current.
type link struct {
	container *bootstrap.Container
	logs      *logStore
	orders    chan *pb.MasterMessage
	outbox    *outbox
	meter     *meter
	tries     *tryBox
	newFinder func() finder
	// pace is nil until a master has answered a heartbeat.
	pace atomic.Pointer[pb.Pace]

	mu     sync.Mutex
	script *script
}

func newLink(container *bootstrap.Container, logs *logStore) *link {
	return &link{
		container: container, logs: logs,
		orders: make(chan *pb.MasterMessage), outbox: newOutbox(), meter: newMeter(), tries: newTryBox(),
		newFinder: func() finder { return newMasterFinder(container) },
	}
}

// running returns the script that has started and not ended, or nil.
func (l *link) running() *script {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.script
}

func (l *link) setRunning(s *script) {
	if s != nil {
		l.meter.begin(s.instance)
	} else {
		l.meter.end()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.script = s
}

// report tells the master, now and after every reconnection.
func (l *link) report(report *pb.Report) { l.outbox.add(report) }

// run keeps the stream up, and returns why the agent should end.
func (l *link) run(ctx context.Context) error {
	finder := l.newFinder()
	defer finder.close()
	master := l.container.GetMaster()
	lastContact := time.Now()
	silenceLimit := firstContactTimeout
	orphanTimeout := millis(l.container.GetOrphanTimeoutMs())
	for {
		welcomed, err := l.attach(ctx, master, finder)
		if errors.Is(err, errDismissed) || ctx.Err() != nil {
			return errDismissed
		}
		if welcomed {
			lastContact = time.Now()
			silenceLimit = orphanTimeout
		}
		silence := time.Since(lastContact)
		if silence > silenceLimit {
			return fmt.Errorf("no answer from the application master at %s for %s; can this node reach that port? %w",
				master.GetAddress(), silence.Round(time.Second), err)
		}
		half := reconnectPause.At(silence) / 2
		if pause.Sleep(ctx, half+rand.N(half)) != nil {
			return errDismissed
		}
		found, err := finder.find(ctx)
		if errors.Is(err, errNoMaster) {
			return err
		}
		if err == nil && found.GetAttempt() > master.GetAttempt() {
			// A new attempt has no address until it has registered, which may take as long as its queue is full.
			master = found
			silenceLimit = orphanTimeout
		} else if err == nil && found.GetAttempt() == master.GetAttempt() && found.GetAddress() != "" {
			master = found
		}
	}
}

// attach serves one connection until it breaks.
func (l *link) attach(ctx context.Context, master *pb.Endpoint, finder finder) (welcomed bool, err error) {
	if master.GetAddress() == "" {
		return false, errors.New("the new master has not started")
	}
	conn, err := agentlink.Dial(ctx, l.container.GetKey(), master.GetAddress())
	if err != nil {
		return false, err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, conn.Close)
	helloAt := time.Now().UnixMicro()
	hello := l.outbox.hello(l.container.ID)
	hello.Tasks = l.tries.hello()
	// A failed send shows in the next receive, with its cause.
	_ = agentlink.Send(conn, &pb.AgentMessage{Message: &pb.AgentMessage_Hello{Hello: hello}})
	message := &pb.MasterMessage{}
	if err := conn.Receive(message, 0); err != nil {
		return false, err
	}
	attempt := message.GetWelcome().GetAttempt()
	if attempt < master.GetAttempt() {
		return false, fmt.Errorf("the master there is attempt %d, which has been replaced", attempt)
	}
	l.logs.clock.adjust(helloAt, message.GetWelcome().GetTime(), time.Now().UnixMicro())

	replies := make(chan *pb.AgentMessage)
	l.outbox.repeatAll()
	successors := &successorWatch{changed: wake.New()}
	tasks.Go(func() { cancel(successors.run(ctx, l.newFinder(), attempt)) })
	heartbeat := time.NewTimer(0)
	defer heartbeat.Stop()
	tasks.Go(func() { l.send(ctx, conn, replies, heartbeat) })
	for {
		message := &pb.MasterMessage{}
		if err := conn.Receive(message, millis(l.pace.Load().GetHeartbeatMs())); err != nil {
			return true, cmp.Or(context.Cause(ctx), err)
		}
		if message.GetDismiss() != nil {
			return true, errDismissed
		}
		if tokens := message.GetTokens(); tokens != nil {
			finder.close() // it holds the old ones
			if err := l.container.Refresh(tokens); err != nil {
				fmt.Fprintf(os.Stderr, "yarnctl agent: cannot save fresh tokens: %v\n", err)
			}
			l.logs.copier.Wake()
		} else if query := message.GetLog(); query != nil {
			tasks.Go(func() { chans.Send(ctx, replies, l.readLog(ctx, query)) })
		} else if reading := message.GetClock(); reading != nil {
			l.logs.clock.adjust(reading.GetAskedAt(), reading.GetTime(), time.Now().UnixMicro())
			l.pace.Store(reading.GetPace())
			heartbeat.Reset(millis(reading.GetPace().GetHeartbeatMs()))
		} else if order := message.GetTunnel(); order != nil {
			tasks.Go(func() { l.openTunnel(ctx, master, order) })
		} else if saved := message.GetSaved(); saved != nil {
			l.outbox.markSaved(saved.GetInstance())
		} else if sequence := message.GetTriesSaved(); sequence > 0 {
			l.tries.markSaved(sequence)
		} else if standing := message.GetStanding(); standing != nil {
			successors.setIsolated(standing.GetIsolated())
		} else if instanceOf(message) != "" {
			chans.Send(ctx, l.orders, message)
		}
	}
}

// send is the only writer. Heartbeats go on unanswered, since the receiver may be waiting for a busy agent.
func (l *link) send(ctx context.Context, conn *agentlink.Conn, replies <-chan *pb.AgentMessage, heartbeat *time.Timer) {
	var sent usageCursor
	for {
		var messages []*pb.AgentMessage
		select {
		case <-ctx.Done():
			return
		case <-l.meter.memoryRose:
		case <-l.tries.ready:
		case <-heartbeat.C:
			heartbeat.Reset(max(millis(l.pace.Load().GetHeartbeatMs()), time.Second))
			messages = append(messages, &pb.AgentMessage{Message: &pb.AgentMessage_Clock{Clock: l.logs.clock.question(l.container.Host)}})
		case reply := <-replies:
			messages = append(messages, reply)
		case <-l.outbox.ready:
			for _, report := range l.outbox.take() {
				messages = append(messages, &pb.AgentMessage{Message: &pb.AgentMessage_Report{Report: atPace(report, l.pace.Load())}})
			}
		}
		// Results come before the end of their worker.
		if report := l.tries.take(); report != nil {
			messages = slices.Insert(messages, 0, &pb.AgentMessage{Message: &pb.AgentMessage_Tasks{Tasks: report}})
		}
		// Samples go first, so that an instance's last are saved with its end.
		if usage := l.meter.unsent(&sent); usage != nil {
			messages = slices.Insert(messages, 0, &pb.AgentMessage{Message: &pb.AgentMessage_Usage{Usage: usage}})
		}
		if agentlink.Send(conn, messages...) != nil {
			return // the receiver may yet find an order to exit, and fails after it
		}
	}
}

func (l *link) readLog(ctx context.Context, query *pb.LogQuery) *pb.AgentMessage {
	reply := &pb.LogReply{Request: query.GetRequest()}
	if response, err := l.logs.read(ctx, query.GetRead()); err != nil {
		reply.Error = err.Error()
	} else {
		reply.Response = response
	}
	return &pb.AgentMessage{Message: &pb.AgentMessage_Log{Log: reply}}
}
