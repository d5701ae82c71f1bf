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
	const idleFor = 10 * time.Second // two rounds of heartbeats
	for _, instances := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(instances), func(b *testing.B) {
			for b.Loop() {
				s := simulate(b, instances)
				phase := func(name string, do func()) {
					start, cpu := time.Now(), s.cpu()
					do()
					b.ReportMetric(time.Since(start).Seconds(), name+"-s")
					b.ReportMetric((s.cpu() - cpu).Seconds(), name+"-cpu-s")
				}
				phase("start", func() { s.await(instances, 0) })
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
