package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

const (
	// headroom is the factor by which a suggested size exceeds the peak.
	headroom = 1.25
	// dangerShare is the share of its memory above which a service is in danger.
	dangerShare = 0.9
	// minSaving is the least memory that is worth advising a user to give up.
	minSaving = 512 << 20
	// daskOverhead is what python/yarnctl/dask/_node/worker.py takes off a container's memory for a worker's own limit.
	daskOverhead = 128 << 20
	// minSecondsForCores is how many seconds of running it takes to judge the use of cores.
	minSecondsForCores = 10
)

// Summary is the usage of an instance or of a service. client.UsageSummary has the same fields, and describes them.
type Summary struct {
	Service          string
	Instance         string
	Seconds          float64
	CPUSeconds       float64
	MeanCores        float64
	PeakCores        float64
	PeakMemoryBytes  int64
	AskedMemoryBytes int64
	AskedVCores      int
	Advice           string
}

// ByInstance sums up each instance, by service and in the order of their first samples.
func ByInstance(samples []Sample) []Summary {
	return summarize(samples, func(s *Sample) Summary { return Summary{Service: s.Service, Instance: s.Instance} })
}

// ByService sums up each service, with advice.
func ByService(samples []Sample) []Summary {
	summaries := summarize(samples, func(s *Sample) Summary { return Summary{Service: s.Service} })
	for n, s := range summaries {
		summaries[n].Advice = strings.Join(strings.Fields(s.memoryAdvice()+" "+s.Advice+" "+s.coreAdvice()), " ")
	}
	return summaries
}

func summarize(samples []Sample, group func(*Sample) Summary) []Summary {
	var summaries []Summary
	index := map[Summary]int{}
	least := map[int]int64{}
	for n := range samples {
		sample := &samples[n]
		key := group(sample)
		at, seen := index[key]
		if !seen {
			at = len(summaries)
			index[key] = len(summaries)
			summaries = append(summaries, key)
		}
		s := &summaries[at]
		s.Seconds += sample.Seconds
		s.CPUSeconds += sample.CPUSeconds
		s.PeakMemoryBytes = max(s.PeakMemoryBytes, sample.MemoryBytes)
		// The kernel counts CPU in ticks, which makes a very short sample's rate meaningless.
		s.PeakCores = max(s.PeakCores, sample.CPUSeconds/max(sample.Seconds, 1))
		least[at] = min(cmp.Or(least[at], sample.AskedMemoryBytes), sample.AskedMemoryBytes)
		s.AskedMemoryBytes = max(s.AskedMemoryBytes, sample.AskedMemoryBytes)
		s.AskedVCores = sample.AskedVCores
	}
	for n := range summaries {
		s := &summaries[n]
		if least[n] < s.AskedMemoryBytes {
			s.Advice = fmt.Sprintf("Some instances had only %s; ask for at least %s from the start.", words.Bytes(least[n]), words.Bytes(suggestedMemory(s.PeakMemoryBytes)))
		}
		s.MeanCores = s.CPUSeconds / max(s.Seconds, 0.001)
		s.PeakCores = max(s.PeakCores, s.MeanCores)
		for _, value := range []*float64{&s.Seconds, &s.CPUSeconds, &s.MeanCores, &s.PeakCores} {
			*value = math.Round(*value*1000) / 1000
		}
	}
	slices.SortStableFunc(summaries, func(a, b Summary) int { return cmp.Compare(a.Service, b.Service) })
	return summaries
}

func (s Summary) memoryAdvice() string {
	asked, peak := s.AskedMemoryBytes, s.PeakMemoryBytes
	facts := fmt.Sprintf("asked %s, peak %s", words.Bytes(asked), words.Bytes(peak))
	enough := suggestedMemory(peak)
	if verdict.IsDaskWorker(s.Service) {
		limit := asked - min(daskOverhead, asked/4)
		enough = suggestedMemory(peak + daskOverhead)
		if float64(peak) > dangerShare*float64(limit) {
			return fmt.Sprintf("%s. Dask kills a worker that nears %s; raise %s to %s or more.",
				facts, words.Bytes(limit), verdict.DaskMemorySetting(s.Service), words.Bytes(enough))
		}
	}
	switch {
	case float64(peak) > dangerShare*float64(asked):
		return fmt.Sprintf("%s. YARN kills an instance that goes over; ask for %s or more.", facts, words.Bytes(enough))
	case asked-enough >= max(minSaving, asked/4):
		return fmt.Sprintf("%s. %s would do.", facts, words.Bytes(enough))
	}
	return facts + "."
}

func (s Summary) coreAdvice() string {
	asked := float64(s.AskedVCores)
	switch enough := max(math.Ceil(s.PeakCores), 1); {
	case s.Seconds < minSecondsForCores:
	case s.MeanCores > headroom*asked:
		return fmt.Sprintf("It kept %.1f cores busy with vcores: %d; ask for %.0f.", s.MeanCores, s.AskedVCores, math.Ceil(s.MeanCores))
	case enough <= asked/2:
		return fmt.Sprintf("It used at most %.1f of its %d vcores; %.0f would do.", s.PeakCores, s.AskedVCores, enough)
	}
	return ""
}

// suggestedMemory returns a round size with headroom above a peak.
func suggestedMemory(peak int64) int64 {
	want := float64(peak) * headroom
	step := int64(128 << 20)
	if want > 1<<30 {
		step = 512 << 20
	}
	return max(int64(math.Ceil(want/float64(step))), 1) * step
}
