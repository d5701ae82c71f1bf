package cli

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

// noteTasksEvery keeps the progress of a long sweep from filling a scheduler's log.
const noteTasksEvery = 30 * time.Second

// taskProgress shows one line for each service with tasks: in place on a terminal, and otherwise now and then.
type taskProgress struct {
	*program
	// rows is nil without a terminal.
	rows  *liveRows
	noted map[string]taskNote
}

type taskNote struct {
	counts client.TaskCounts
	at     time.Time
}

func (t *taskProgress) update(status *client.Status) {
	for _, name := range slices.Sorted(maps.Keys(status.Services)) {
		if service := status.Services[name]; service.Tasks != nil && service.Stage == "" {
			t.updateService(status, name, *service.Tasks)
		}
	}
}

func (t *taskProgress) updateService(status *client.Status, name string, counts client.TaskCounts) {
	line := plain(name) + ": " + describeTasks(counts)
	over := status.State.Ended() || counts.Succeeded+counts.Failed == counts.Total
	counts.SecondsLeft = 0 // it changes by itself
	last, known := t.noted[name]
	if !known && !over {
		t.note("%s has %s; see them with: yarnctl tasks %s, and one's log with: yarnctl logs %[3]s %[1]s --task N", name, words.Count(counts.Total, "task"), status.ID)
		last = taskNote{counts, time.Now()}
		t.noted[name] = last
	}
	if t.rows != nil && !over {
		t.rows.set(name, line)
		return
	}
	if t.rows != nil {
		t.rows.set(name, "")
	}
	if counts != last.counts && (over || time.Since(last.at) > noteTasksEvery) {
		t.noted[name] = taskNote{counts, time.Now()}
		t.note("%s", line)
	}
}

func describeTasks(counts client.TaskCounts) string {
	text := fmt.Sprintf("%d of %d done, %d failed", counts.Succeeded, counts.Total, counts.Failed)
	if counts.Running > 0 {
		text += fmt.Sprintf(", %d running", counts.Running)
	}
	if counts.SecondsLeft > 0 {
		text += ", about " + words.Span(time.Duration(counts.SecondsLeft)*time.Second) + " left"
	}
	return text
}
