package client

import (
	"context"
	"iter"
	"time"
)

// Event says that an instance is in a new state.
type Event struct {
	// Time is when it entered that state.
	Time     time.Time `json:"time"`
	Instance Instance  `json:"instance"`
}

// Events yields an event for each instance as it is now, and then one whenever an instance changes state, until
// the application has ended. A state that lasts only a moment may be passed over. An error ends the sequence.
func (a *Application) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		seen := map[string]InstanceState{}
		for o, err := range a.watch(ctx) {
			if err != nil {
				yield(Event{}, classify(err))
				return
			}
			if o.state == nil {
				continue
			}
			before, states := seen, o.state.GetInstances()
			seen = make(map[string]InstanceState, len(states))
			for n, instance := range toInstances(o.state, states) {
				i := states[n]
				at := max(i.GetCreatedAt(), i.GetRequestedAt(), i.GetGrantedAt(), i.GetStartedAt(), i.GetEndedAt())
				if seen[instance.ID] = instance.State; before[instance.ID] != instance.State && !yield(Event{toTime(at), instance}, nil) {
					return
				}
			}
		}
	}
}
