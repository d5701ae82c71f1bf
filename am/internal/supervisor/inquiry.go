package supervisor

import (
	"cmp"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/pause"
)

const (
	// An agent that is well reconnects within reconnectTimeout, so no shorter silence counts as a hang. One that has
	// to find a new master through the ResourceManager gets findMasterTimeout.
	reconnectTimeout  = 15 * time.Second
	findMasterTimeout = time.Minute
)

// inquiry is the series of probes that asks a node about a container whose fate is in doubt.
type inquiry struct {
	firstAt    int64
	pending    bool  // a Probe awaits its answer
	answeredAt int64 // 0 before the first answer
	finding    Finding
	misses     int   // answers in a row that did not find the container
	aliveSince int64 // the first of the answers in a row that found it running, or 0
	refusedAt  int64 // the first answer that refused our token, or 0
}

// restart is for a new doubt, on which earlier answers do not bear, unless they missed the container.
func (q *inquiry) restart(firstAt int64) {
	*q = inquiry{firstAt: firstAt, pending: q.pending, misses: q.misses}
}

func (q *inquiry) record(now int64, finding Finding) {
	q.answeredAt = now
	q.finding = finding
	switch finding {
	case Alive:
		q.misses = 0
		q.aliveSince = cmp.Or(q.aliveSince, now)
	case Isolated:
		q.misses = 0
		q.aliveSince = 0
	case Unknown, Unreachable:
		q.misses++
		q.aliveSince = 0
	case Refused:
		q.aliveSince = 0
		q.refusedAt = cmp.Or(q.refusedAt, now)
		if now-q.refusedAt >= findMasterTimeout.Milliseconds() {
			q.misses++ // an agent that is well would be back by now
		}
	}
}

// probeAt is when to ask the container's node about it next.
func (c *container) probeAt() int64 {
	q := c.inquiry
	switch {
	case !c.isInDoubt() || q.pending || c.gone != nil:
		return never
	case q.answeredAt == 0:
		return q.firstAt
	case q.misses > 0:
		return q.answeredAt + quickProbe.Milliseconds()
	case !is[silent](c.link):
		return q.answeredAt + slowProbe.Milliseconds()
	}
	// The longer a silence has been harmless, the less often it is worth a call.
	silence := time.Duration(q.answeredAt-c.silentSince()) * time.Millisecond
	wait := pause.Growing{Divisor: 1, Shortest: firstProbe, Longest: slowProbe}.At(silence)
	return min(q.answeredAt+wait.Milliseconds(), c.frozenAt())
}

// frozenAt is the time from which an answer that the container runs, with its agent still silent, shows it to be
// frozen. The agent runs the probes, so they cannot notice that.
func (c *container) frozenAt() int64 {
	link, isSilent := c.link.(silent)
	if !isSilent || c.inquiry.aliveSince == 0 || !isRunning(c.holder.Instance) {
		return never
	}
	allowed := c.holder.allowedSilence()
	if allowed == never {
		return never
	}
	least := reconnectTimeout
	if link.inherited {
		least = findMasterTimeout
	}
	return c.inquiry.aliveSince + max(allowed, least).Milliseconds()
}

// allowedSilence is how long the instance's probes would put up with a script that does nothing, or never.
func (i *instance) allowedSilence() time.Duration {
	ready := i.spec().Ready
	live := i.spec().Live
	if ready != nil && ready.Timeout > 0 && i.GetReadyAt() == 0 {
		return time.Duration(ready.Timeout)
	}
	allowed := time.Duration(never)
	if policy := i.spec().Tasks; policy != nil && policy.Timeout > 0 {
		allowed = time.Duration(policy.Timeout)
	}
	if live != nil && live.Silence > 0 {
		allowed = min(allowed, time.Duration(live.Silence))
	}
	if live != nil && live.Port+live.Script != "" && time.Duration(live.Interval) < allowed/time.Duration(live.Failures) {
		allowed = time.Duration(live.Interval) * time.Duration(live.Failures)
	}
	return allowed
}

func (s *Supervisor) probe(i *instance) {
	if c := i.held; c != nil && i.phase() != deferred && s.due(c.probeAt()) {
		c.inquiry.pending = true
		s.emit(Probe{c.Container})
	}
}

// noteCalm tells the back end whether any news of a container is expected from it.
func (s *Supervisor) noteCalm() {
	calm := true
	s.eachUnsteady(func(i *instance) { calm = calm && (i.held == nil || i.isSteady()) })
	if calm != s.calm {
		s.calm = calm
		s.emit(Calm(calm))
	}
}
