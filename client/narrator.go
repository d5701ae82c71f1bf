package client

import (
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
)

const (
	// explainAfter is how long a wait lasts before it is explained. No step of an ordinary start takes that long.
	explainAfter = 3 * time.Second
	repeatEvery  = 30 * time.Second
)

// narrator tells the user what a wait is for, without repeating itself too often.
type narrator struct {
	app *Application
	// notifiedAt holds when each topic was last reported.
	notifiedAt map[string]time.Time
	// failed holds the failures seen so far. It is nil before the first observation.
	failed  map[string]bool
	attempt int
	// warningsSince is when the present run of observations with warnings began.
	warningsSince time.Time
}

func newNarrator(app *Application) *narrator {
	return &narrator{app: app, notifiedAt: map[string]time.Time{}}
}

// update reports what is new in an observation.
func (n *narrator) update(o *observation, now time.Time) {
	notify := func(topic, message string) {
		if now.Sub(n.notifiedAt[topic]) > repeatEvery {
			n.notifiedAt[topic] = now
			n.app.client.notify("%s", message)
		}
	}
	if n.attempt != 0 && o.Attempt > n.attempt {
		n.app.client.notify("YARN is starting attempt %d of the master", o.Attempt)
	}
	n.attempt = o.Attempt
	for _, wait := range o.waits(now) {
		if now.Sub(wait.Since) > explainAfter {
			// Reasons that differ only in their numbers count as one topic.
			notify(wait.Service+strings.Map(dropDigit, wait.Reason), appstate.Describe([]appstate.Wait{wait}, now))
		}
	}
	// A master that is ending or being replaced fails to answer for a moment, which is not worth a warning.
	if len(o.warnings) == 0 {
		n.warningsSince = time.Time{}
	} else if n.warningsSince.IsZero() {
		n.warningsSince = now
	}
	for _, warning := range o.warnings {
		if now.Sub(n.warningsSince) > explainAfter {
			notify(strings.Map(dropDigit, warning), "warning: "+warning)
		}
	}
	n.notifyFailures(o)
}

func dropDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}

func (n *narrator) notifyFailures(o *observation) {
	if o.state == nil && n.failed != nil {
		return
	}
	known := n.failed
	n.failed = map[string]bool{}
	for _, i := range o.state.GetInstances() {
		if i.GetState() != appstate.Failed {
			continue
		}
		n.failed[i.GetId()] = true
		// Failures from before the wait began are not reported.
		if known != nil && !known[i.GetId()] {
			message := i.GetId() + " failed on " + i.GetContainer().GetNode() + ": " + i.GetExitMessage()
			if !i.GetFailure().GetCharged() && !i.GetWorker() {
				message += " (not charged)"
			}
			n.app.client.notify("%s", message)
		}
	}
}
