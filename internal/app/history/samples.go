package history

import (
	"cmp"
	"math"
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Sample is a row of the usage table. client.Sample has the same fields, and describes them.
type Sample struct {
	Time             time.Time
	Instance         string
	Service          string
	Rank             int
	Seconds          float64
	MemoryBytes      int64
	CPUSeconds       float64
	Cores            float64
	AskedMemoryBytes int64
	AskedVCores      int
}

// Usage is the table of samples.
func Usage() Table[Sample] {
	return Table[Sample]{
		name: "usage", of: samplesOf,
		key: func(s *Sample) (string, time.Time) { return s.Instance, s.Time },
		columns: []column[Sample]{
			timeColumn("time", func(s *Sample) *time.Time { return &s.Time }),
			textColumn("instance", func(s *Sample) *string { return &s.Instance }),
			textColumn("service", func(s *Sample) *string { return &s.Service }),
			intColumn("rank", func(s *Sample) *int { return &s.Rank }),
			floatColumn("seconds", func(s *Sample) *float64 { return &s.Seconds }),
			intColumn("memory_bytes", func(s *Sample) *int64 { return &s.MemoryBytes }),
			floatColumn("cpu_seconds", func(s *Sample) *float64 { return &s.CPUSeconds }),
			floatColumn("cores", func(s *Sample) *float64 { return &s.Cores }),
			intColumn("asked_memory_bytes", func(s *Sample) *int64 { return &s.AskedMemoryBytes }),
			intColumn("asked_vcores", func(s *Sample) *int { return &s.AskedVCores }),
		},
	}
}

func samplesOf(state *pb.State) []Sample {
	services := map[string]*pb.Service{}
	for _, service := range state.GetServices() {
		services[service.GetName()] = service
	}
	pieces := map[string][]*pb.Usage{}
	for _, usage := range state.GetUsage() {
		pieces[usage.GetInstance()] = append(pieces[usage.GetInstance()], usage)
	}
	var samples []Sample
	for _, i := range state.GetInstances() {
		if i.GetStartedAt() == 0 {
			continue
		}
		var series Series
		for _, usage := range pieces[i.GetId()] {
			series.merge(usage, MaxPoints)
		}
		// Times count from the start as the master saw it, so the node's clock does not matter. If it heard of
		// the start late, they count back from the end.
		origin := i.GetStartedAt()
		service := services[i.GetService()]
		if end := i.GetEndedAt(); end != 0 {
			origin = min(origin, end-series.Last().Elapsed)
		}
		var before Point
		for _, p := range series.points {
			span, cpu := float64(p.Elapsed-before.Elapsed), float64(p.CPU-before.CPU)
			samples = append(samples, Sample{
				Time: time.UnixMilli(origin + p.Elapsed), Instance: i.GetId(), Service: i.GetService(), Rank: int(i.GetRank()),
				Seconds: span / 1000, MemoryBytes: p.Memory, CPUSeconds: cpu / 1000, Cores: math.Round(1000*cpu/span) / 1000,
				AskedMemoryBytes: cmp.Or(i.GetMemoryMb(), service.GetMemoryMb()) << 20, AskedVCores: int(service.GetVcores()),
			})
			before = p
		}
	}
	return samples
}
