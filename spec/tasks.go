package spec

import (
	"cmp"
	"fmt"
	"strings"
)

// defaultWorkers bounds the containers of a service with tasks, so that a large sweep does not take a shared cluster whole.
const defaultWorkers = 32

// Tasks says what a service's script is run for. It has a Count or a From.
type Tasks struct {
	Count int `json:"count,omitzero"`
	// From is a file of this machine with a row for each task: CSV or TSV with a header, JSON Lines, or plain lines.
	From string `json:"from,omitzero"`
	// Retries is how often each task may fail and be run again.
	Retries int `json:"retries"`
	// Timeout limits each try. 0 is no limit.
	Timeout Duration `json:"timeout,omitzero"`
	// MaxFailed stops the service once more tasks than this have failed for good; -1 never does. Left nil, it stops only if
	// the first ten all fail in the same way and none has succeeded.
	MaxFailed *int `json:"max_failed,omitzero"`
}

// ParamVariable returns the name of the variable in which a task finds its value in a column.
func ParamVariable(column string) string { return "YARNCTL_PARAM_" + variableName(column) }

func variableName(name string) string {
	return strings.Map(func(c rune) rune {
		if ('A' <= c && c <= 'Z') || ('0' <= c && c <= '9') {
			return c
		}
		return '_'
	}, strings.ToUpper(name))
}

// tasks checks a service's tasks, and fills in how many instances run them.
func (r *resolver) tasks(service path, s *Service) {
	t, p := s.Tasks, service.to("tasks")
	if t == nil {
		return
	}
	hasCount := t.Count != 0 || r.isGiven(p.to("count"))
	switch {
	case hasCount && t.From != "":
		r.add(r.blame(p, p.to("count"), p.to("from")), "has both count and from", "keep one of them")
	case hasCount:
		r.between(p.to("count"), t.Count, 1, MaxTasks)
	case t.From != "":
		t.From = r.source(p.to("from"), t.From)
		if !strings.HasPrefix(t.From, localPrefix) {
			r.add(p.to("from"), "must be a file on this machine", "fetch it first, with yarnctl fs get")
		}
	case !r.overlapsUnreadable(p):
		r.add(p, "needs count or from", "write tasks: 100, or tasks: {from: params.csv}")
	}
	r.between(p.to("retries"), t.Retries, 0, maxRetries)
	if t.MaxFailed != nil {
		r.between(p.to("max_failed"), *t.MaxFailed, -1, maxCount)
	}
	s.Instances = cmp.Or(s.Instances, new(min(cmp.Or(max(t.Count, 0), defaultWorkers), defaultWorkers)))
	for key, given := range map[string]bool{"gang": s.Gang, "ready": s.Ready != nil, "outputs_every": s.OutputsEvery > 0} {
		if given {
			r.add(service.to(key), "cannot be given together with tasks, which each run by themselves and end", "remove one of them")
		}
	}
}

func (r *resolver) checkTaskTotal(p path, services map[string]Service) {
	total := 0
	for _, s := range services {
		if s.Tasks != nil && s.Tasks.Count > 0 && s.Tasks.Count <= MaxTasks {
			total += s.Tasks.Count
		}
	}
	if total > MaxTasks {
		r.add(p, fmt.Sprintf("there are %d tasks in all, and the limit is %d", total, MaxTasks), "have each task do more")
	}
}
