// Package history records what happened in an application and what its instances used, as two Arrow tables.
//
// Both tables follow from a State: events from the times in it, and samples from its usage. So the journal
// keeps the history of whatever is still listed. Instances go to the files before the supervisor forgets
// them, and the rest when the application ends:
//
//	history/ID/events/000001.arrow
//	history/ID/usage/000001.arrow
//
// Each file is in Arrow's IPC file format and never changes. All of an instance's rows are in one file.
package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Event is a row of the events table. client.Event has the same fields, and describes them.
type Event struct {
	Time        time.Time
	Kind        string
	Instance    string
	Service     string
	Rank        *int
	Node        string
	ContainerID string
	State       string
	Cause       string
	ExitCode    *int
	Message     string
}

// Events is the table of events.
func Events() Table[Event] {
	return Table[Event]{
		name: "events", of: eventsOf,
		key: func(e *Event) (string, time.Time) { return e.Instance, e.Time },
		columns: []column[Event]{
			timeColumn("time", func(e *Event) *time.Time { return &e.Time }),
			textColumn("event", func(e *Event) *string { return &e.Kind }),
			textColumn("instance", func(e *Event) *string { return &e.Instance }),
			textColumn("service", func(e *Event) *string { return &e.Service }),
			optionalIntColumn("rank", func(e *Event) **int { return &e.Rank }),
			textColumn("node", func(e *Event) *string { return &e.Node }),
			textColumn("container_id", func(e *Event) *string { return &e.ContainerID }),
			textColumn("state", func(e *Event) *string { return &e.State }),
			textColumn("cause", func(e *Event) *string { return &e.Cause }),
			optionalIntColumn("exit_code", func(e *Event) **int { return &e.ExitCode }),
			textColumn("message", func(e *Event) *string { return &e.Message }),
		},
	}
}

func eventsOf(state *pb.State) []Event {
	app := state.GetApplication()
	var events []Event
	if app != nil {
		events = append(events, Event{Time: time.UnixMilli(app.GetSubmittedAt()), Kind: "submitted", Message: app.GetName()})
	}
	masters := app.GetMasters()
	for n, at := range app.GetAttemptsStartedAt() {
		event := Event{Time: time.UnixMilli(at), Kind: "master_started", Message: fmt.Sprintf("master %d", n+1)}
		if n < len(masters) {
			event.Node, event.ContainerID = masters[n].GetNode(), masters[n].GetId()
		}
		events = append(events, event)
	}
	for _, update := range app.GetUpdates() {
		events = appendUpdateEvents(events, update)
	}
	outcome := app.GetOutcome()
	end := outcome.GetAt()
	for _, i := range state.GetInstances() {
		events = appendInstanceEvents(events, i)
		end = max(end, i.GetEndedAt())
	}
	stopping := slices.ContainsFunc(state.GetInstances(), func(i *pb.Instance) bool { return !appstate.Ended(i) })
	if outcome != nil && !outcome.GetRetry() && !stopping {
		headline, _, _ := strings.Cut(outcome.GetVerdict().GetMessage(), "\n")
		events = append(events, Event{
			Time: time.UnixMilli(end), Kind: "finished", State: appstate.StatusName(outcome.GetStatus()),
			Cause: outcome.GetVerdict().GetCause(), Message: headline,
		})
	}
	return events
}

func appendUpdateEvents(events []Event, u *pb.Update) []Event {
	what := fmt.Sprint("version ", appstate.Version(u.GetNumber()))
	if u.GetRestart() {
		what = "restart of " + what
	}
	events = append(events, Event{Time: time.UnixMilli(u.GetStartedAt()), Kind: "update_started", Message: what})
	if u.GetEndedAt() == 0 {
		return events
	}
	headline, _, _ := strings.Cut(u.GetVerdict().GetMessage(), "\n")
	return append(events, Event{
		Time: time.UnixMilli(u.GetEndedAt()), Kind: "update_ended", State: appstate.PhaseName(u.GetPhase()),
		Cause: u.GetVerdict().GetCause(), Message: strings.TrimSuffix(what+": "+headline, ": "),
	})
}

func appendInstanceEvents(events []Event, i *pb.Instance) []Event {
	rank := int(i.GetRank())
	latest := int64(0)
	add := func(at int64, event Event) {
		if at == 0 {
			return
		}
		// An end is dated to when the agent fell silent, which can be before the master heard of the start. So keep an
		// instance's times from going backwards.
		latest = max(latest, at)
		event.Time = time.UnixMilli(latest)
		event.Instance = i.GetId()
		event.Service = i.GetService()
		event.Rank = &rank
		if event.Kind != "requested" {
			event.Node, event.ContainerID = i.GetContainer().GetNode(), i.GetContainer().GetId()
		}
		events = append(events, event)
	}
	started := Event{Kind: "started"}
	if i.GetInPlace() {
		started.Message = "restarted in place"
	}
	if i.GetUpdateNumber() > 0 {
		started.Message = strings.TrimSuffix(fmt.Sprintf("version %d, %s", appstate.Version(i.GetUpdateNumber()), started.Message), ", ")
	}
	ended := Event{Kind: "ended", State: appstate.StateName(i.GetState()), Cause: i.GetFailure().GetCause(), Message: i.GetExitMessage()}
	if i.GetState() == appstate.Killed {
		ended.Cause = "stopped"
	}
	if i.ExitCode != nil {
		ended.ExitCode = new(int(i.GetExitCode()))
	}
	add(i.GetRequestedAt(), Event{Kind: "requested"})
	add(i.GetGrantedAt(), Event{Kind: "granted"})
	add(i.GetLocalizedAt(), Event{Kind: "localized"})
	add(i.GetStartedAt(), started)
	if i.GetReadyAt() > i.GetStartedAt() { // else it has no probe
		add(i.GetReadyAt(), Event{Kind: "ready"})
	}
	add(i.GetEndedAt(), ended)
	return events
}
