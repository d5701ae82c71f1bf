package supervisor

import (
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// A rank may lose freeNodeLosses nodes in a row before it is taken for the cause. A run of lossForgottenAfter
	// starts the count again.
	freeNodeLosses     = 3
	lossForgottenAfter = 6 * time.Hour
	// maxQuickFailures caps the count where any delay has long stopped doubling.
	maxQuickFailures = 62
)

// end is what the restart policy needs to know of an instance's end.
type end struct {
	stop     *pb.Stop    // set if it was ended on purpose
	failure  *pb.Failure // nil if it was stopped or succeeded
	exitCode int32
	ranFor   time.Duration
	// inPlace is set if it had taken over its container from the last instance, and moving if it had notice on it.
	inPlace, moving bool
	// excused is set if something else answers for it: another failure in the same event, a task, an update, or more memory.
	excused bool
	// inIncident is set if it is judged together with its gang's other failures.
	inIncident bool
	// onTrial is set if it is of an update that is under way.
	onTrial bool
}

// history is what came before an end, in the application, the service and the rank.
type history struct {
	ending        bool
	failures      int64
	chargedAt     []int64
	foundNetwork  bool
	quickFailures int32
}

// next is what follows an end.
type next int

const (
	nextNothing next = iota
	nextDone
	nextRestart
	nextGiveUp
	nextFailApplication
)

type decision struct {
	next    next
	charged bool
	// reason is why the application fails.
	reason pb.FailureReason
	// A restart waits for delay, less jitter, and with mayStay it may keep the container.
	delay   time.Duration
	mayStay bool
	// quickFailures is the rank's count after a restart.
	quickFailures int32
}

// judge says what follows an instance's end. It changes nothing.
func judge(policy spec.Service, h history, e end, now int64) decision {
	cause := e.failure.GetCause()
	d := decision{charged: e.failure != nil && !e.excused && !isFree(policy, e.failure, e.exitCode)}
	fatal := d.charged && cause == verdict.Exit && slices.Contains(policy.Restart.FatalExitCodes, int(e.exitCode))
	exhausted := d.charged && exhausts(policy, h, now)
	fail := func(reason pb.FailureReason) {
		d.next = nextFailApplication
		d.reason = reason
	}
	switch {
	case e.stop == nil && e.failure == nil:
		d.next = nextDone
	case h.ending, e.stop != nil && !e.stop.GetReplace():
		d.next = nextNothing
	case (exhausted || fatal) && policy.AllowFailures:
		d.next = nextGiveUp
	case fatal:
		fail(pb.FailureReason_FAILURE_REASON_FATAL_CODE)
	case cause == verdict.Launch && e.failure.GetIncurable() && !e.onTrial && !policy.AllowFailures && !h.foundNetwork:
		fail(pb.FailureReason_FAILURE_REASON_NETWORK)
	case exhausted:
		fail(pb.FailureReason_FAILURE_REASON_BUDGET)
	default:
		if e.ranFor > time.Duration(*policy.Restart.MaxDelay) {
			h.quickFailures = 0
		}
		// A second failure in one container moves the rank, unless it was caused by another member of the gang.
		again := e.inPlace && (d.charged || !e.inIncident)
		d.next = nextRestart
		d.mayStay = *policy.Restart.InPlace && (e.stop != nil || (cause == verdict.Exit && !e.moving && !again))
		d.delay = backoff(policy.Restart, h.quickFailures)
		d.quickFailures = min(h.quickFailures+1, maxQuickFailures)
	}
	return d
}

// isFree reports whether a failure is of a kind that is never charged.
func isFree(policy spec.Service, failure *pb.Failure, exitCode int32) bool {
	cause := failure.GetCause()
	return cause == verdict.Lost || (cause == verdict.Exit && slices.Contains(policy.Restart.FreeExitCodes, int(exitCode)))
}

// exhausts reports whether another charge is one more than the budget allows.
func exhausts(policy spec.Service, h history, now int64) bool {
	switch {
	case policy.MaxRestarts < 0:
		return false
	case policy.Restart.Window == 0:
		return h.failures >= int64(policy.MaxRestarts)
	}
	return len(withinWindow(policy, h.chargedAt, now)) >= policy.MaxRestarts
}

// withinWindow returns the charges that still count under restart.window.
func withinWindow(policy spec.Service, chargedAt []int64, now int64) []int64 {
	start := now - time.Duration(policy.Restart.Window).Milliseconds()
	return slices.DeleteFunc(slices.Clone(chargedAt), func(at int64) bool { return at <= start })
}

// backoff doubles with each quick failure in a row.
func backoff(policy spec.Restart, quickFailures int32) time.Duration {
	delay := time.Duration(*policy.Delay)
	limit := time.Duration(*policy.MaxDelay)
	if delay > limit>>quickFailures {
		return limit
	}
	return delay << quickFailures
}
