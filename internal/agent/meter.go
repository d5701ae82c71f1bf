package agent

import (
	"context"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/agent/proc"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/footprint"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// samplePause is the time between two samples, by the age of the script.
var samplePause = pause.Growing{Divisor: 6, Shortest: time.Second, Longest: 10 * time.Second}

// sentWithin is how long sending a sample may take. After that, the pages of the binary that it touched are dropped.
const sentWithin = 50 * time.Millisecond

// meter keeps the samples of the latest instance, so that a new master can be told them all.
type meter struct {
	begun wake.Signal
	// memoryRose is sent for a sample that cannot wait for the next heartbeat, since a kill for memory may come first.
	memoryRose wake.Signal

	mu       sync.Mutex
	instance string
	start    time.Time // zero unless it runs
	series   history.Series
	// earlierCPU is the CPU of the earlier instances.
	earlierCPU time.Duration
	highWater  int64
	// announced is the memory of the last sample for which memoryRose was sent.
	announced int64
}

func newMeter() *meter { return &meter{begun: wake.New(), memoryRose: wake.New()} }

func (m *meter) begin(instance string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.instance = instance
	m.start = time.Now()
	m.series = history.Series{}
	m.announced = 0
	m.begun.Send()
}

// end takes the last sample, once no process of the instance is left.
func (m *meter) end() {
	used := proc.Measure()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.start.IsZero() {
		m.add(used)
	}
	m.start = time.Time{}
	m.earlierCPU = used.CPU
}

func (m *meter) add(used proc.Usage) {
	last := m.series.Last()
	point := history.Point{
		Elapsed: max(time.Since(m.start).Milliseconds(), last.Elapsed+1), Memory: used.Memory, CPU: max((used.CPU - m.earlierCPU).Milliseconds(), last.CPU),
	}
	if used.HighWater > m.highWater {
		m.highWater = used.HighWater
		point.Memory = max(used.Memory, used.HighWater)
	}
	m.series.Add(point, history.MaxPoints)
}

// run samples each script until ctx ends.
func (m *meter) run(ctx context.Context) {
	var due, sent <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.begun:
			due = time.After(samplePause.Shortest)
		case <-due:
			due = m.sample()
			sent = time.After(sentWithin)
		case <-sent:
			footprint.DropProgramPages()
		}
	}
}

// sample takes a sample, and returns the timer for the next, or nil if the script has ended.
func (m *meter) sample() <-chan time.Time {
	began := time.Now()
	// Not under the lock: a process that is stuck in the kernel can hold up whoever reads about it.
	used := proc.Measure()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.start.IsZero() || m.start.After(began) {
		return nil
	}
	m.add(used)
	if memory := m.series.Last().Memory; memory > m.announced+m.announced/20 {
		m.announced = memory
		m.memoryRose.Send()
	}
	return time.After(samplePause.At(time.Since(m.start)))
}

// usageCursor is the last sample that was sent on one connection.
type usageCursor struct {
	instance string
	elapsed  int64
}

// unsent returns the samples past the cursor, or nil, and moves it on.
func (m *meter) unsent(cursor *usageCursor) *pb.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if cursor.instance != m.instance {
		*cursor = usageCursor{instance: m.instance}
	}
	usage := m.series.After(cursor.elapsed, m.instance)
	cursor.elapsed = m.series.Last().Elapsed
	return usage
}
