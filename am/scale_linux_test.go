package am

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// BenchmarkScale is part of make bench. The scheduler and the agents are simulated.
func BenchmarkScale(b *testing.B) {
	const calmAfter, idleFor = 10 * time.Second, time.Minute // the longest time between heartbeats
	for _, instances := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(instances), func(b *testing.B) {
			for b.Loop() {
				s := simulate(b, instances, 0)
				phase := func(name string, do func()) {
					start, cpu := time.Now(), s.cpu()
					do()
					b.ReportMetric(time.Since(start).Seconds(), name+"-s")
					b.ReportMetric((s.cpu() - cpu).Seconds(), name+"-cpu-s")
				}
				phase("start", func() { s.await(instances, 0) })
				time.Sleep(calmAfter)
				cpu := s.cpu()
				time.Sleep(idleFor)
				b.ReportMetric(100*float64(s.cpu()-cpu)/float64(idleFor), "idle-cpu-%")
				phase("lose-third", func() { s.loseThird() })
				b.ReportMetric(float64(s.spec.Master.Resources.Memory), "container-MiB")
				start := time.Now()
				peak := make(chan float64, 1)
				go func() { peak <- s.peakMiB() }()
				s.finish()
				b.ReportMetric(time.Since(start).Seconds(), "stop-s")
				b.ReportMetric(<-peak, "peak-MiB")
				b.ReportMetric(0, "ns/op")
			}
		})
	}
}

// BenchmarkScaleOfTasks has 100 workers whose tasks take no time.
func BenchmarkScaleOfTasks(b *testing.B) {
	for _, tasks := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			for b.Loop() {
				s := simulate(b, 100, tasks)
				start := time.Now()
				peak := make(chan float64, 1)
				go func() { peak <- s.peakMiB() }()
				if done := s.awaitEnd().GetState().GetServices()[0].GetTasks().GetSucceeded(); int(done) != tasks {
					b.Fatalf("%d tasks succeeded", done)
				}
				b.ReportMetric(time.Since(start).Seconds(), "all-s")
				b.ReportMetric(<-peak, "peak-MiB")
				b.ReportMetric(0, "ns/op")
			}
		})
	}
}

// procFile is empty once the master has ended.
func (s *simulation) procFile(name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.master.Process.Pid, name))
	return string(content)
}

// cpu returns the time that the master has spent on a core.
func (s *simulation) cpu() time.Duration {
	const userField, tick = 11, 10 * time.Millisecond // counted after the command's name
	stat := s.procFile("stat")
	var user, system int64
	_, err := fmt.Sscan(strings.Join(strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[userField:], " "), &user, &system)
	s.must(err)
	return time.Duration(user+system) * tick
}

// peakMiB waits for the master's end, and returns the most that it had resident.
func (s *simulation) peakMiB() float64 {
	for kib := 0.0; ; time.Sleep(10 * time.Millisecond) {
		_, line, _ := strings.Cut(s.procFile("status"), "VmHWM:")
		if _, err := fmt.Sscan(line, &kib); err != nil {
			return kib / 1024
		}
	}
}
