package verdict

import (
	"slices"
	"strings"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// A Dask worker's process is a child of the script, so the agent cannot tell how it ended. The launcher, which is
// python/yarnctl/dask/_node, says so in the log before it exits, in these words.
const (
	daskWorker        = "dask.worker"
	daskNote          = "yarnctl: the Dask worker has failed: "
	daskMemory        = "killed by Dask for exceeding its memory"
	daskLostScheduler = "it lost its connection to the scheduler"
	daskSilent        = "it stopped answering the scheduler"
)

var daskSignal = lazyRegexp(`^killed by (SIG\w+)`)

// IsDaskWorker reports whether a service is Dask's workers, or a group of them.
func IsDaskWorker(service string) bool {
	return service == daskWorker || strings.HasPrefix(service, daskWorker+".")
}

// DaskMemorySetting names the argument in Python that sets the memory of a service of Dask's workers.
func DaskMemorySetting(service string) string {
	if service == daskWorker {
		return "worker_memory"
	}
	return "add_worker_group's memory"
}

// ofDaskWorker explains the failure that Dask's launcher has noted. It returns nil if there is none.
func (s Subject) ofDaskWorker(lines []string) *pb.Failure {
	at := lastIndex(lines, daskNote)
	if !IsDaskWorker(s.Service) || at < 0 {
		return nil
	}
	f := &pb.Failure{Cause: Exit, Summary: strings.TrimPrefix(lines[at], daskNote)}
	before := slices.DeleteFunc(slices.Clone(lines[:at]), func(line string) bool { return strings.Contains(line, " - INFO - ") })
	excerpt := lastLines(before, plainLines)
	switch signal := daskSignal().FindStringSubmatch(f.GetSummary()); {
	case strings.HasPrefix(f.GetSummary(), daskMemory):
		f.Cause, f.Signature = Memory, daskMemory
		f.Hint = "Raise " + DaskMemorySetting(s.Service) + " (" + Field(s.Service, "resources.memory") + " in a spec), or use smaller partitions."
	case f.GetSummary() == daskLostScheduler:
		f.LostPeer = true
		f.Hint = "See the scheduler's log, and check the network between the two."
	case f.GetSummary() == daskSilent:
		f.Hint = "A task may be holding Python's lock for minutes. If that is expected, raise Dask's distributed.scheduler.worker-ttl."
	case signal != nil:
		f.Hint = s.signalHint(signal[1])
		if frames := currentStack(before[max(lastIndex(before, "Fatal Python error"), 0):]); len(frames) > 0 {
			excerpt = append([]string{"Python was at (innermost first):"}, frames...)
			f.Hint = "Native code crashed, in the call at the top."
		}
	default:
		excerpt, _ = findError(before)
		f.Hint = s.outputHint(excerpt)
	}
	f.Excerpt = strings.Join(excerpt, "\n")
	return f
}
