package supervisor

import (
	"cmp"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// A file counts as broken after badChecks failed checks in a row, recheckSoon apart. A single one could meet a
	// file that is being put back.
	badChecks   = 3
	recheckSoon = 1500 * time.Millisecond
	// recheckLater looks for a repair while the service lives on with the instances that it has.
	recheckLater = 30 * time.Second
	// HDFS is asked every recheckAway during an outage, for outageAtMost. That outlasts the restart of a large NameNode,
	// and the 10.5 minutes after which HDFS gives a silent DataNode up.
	recheckAway  = 2 * time.Second
	outageAtMost = 30 * time.Minute
	// For returnsWithin after an outage no file counts as broken, since the DataNodes do not all come back at once.
	returnsWithin = time.Minute

	hintOutage = "No data is known to be lost. Check HDFS with hdfs dfsadmin -report, and submit again when it is back."
)

type filesPhase int

const (
	filesTrusted   filesPhase = iota
	filesSuspect              // they must pass a check before more containers are asked for
	filesChecking             // a CheckFiles awaits its answer
	filesIncurable            // they have a fault that reading them does not show, such as a damaged archive
)

// fileCheck is the state of checking a service's files, which follows a failure to localize them.
type fileCheck struct {
	phase     filesPhase
	checkedAt int64
	bad       int             // failed checks in a row
	problem   *pb.FileProblem // from the latest
	// outage is set while HDFS is away. Checks have found it so from awaySince to awayAt.
	outage            string
	awaySince, awayAt int64
}

func (c *fileCheck) isSuspect() bool { return c.phase == filesSuspect || c.phase == filesChecking }

// hasFinding reports whether it is known why downloads fail.
func (c *fileCheck) hasFinding() bool {
	return c.phase == filesIncurable || c.problem != nil || c.outage != ""
}

func (c *fileCheck) isOverdue() bool {
	return c.outage != "" && c.awayAt-c.awaySince >= outageAtMost.Milliseconds()
}

func (c *fileCheck) suspect() {
	if c.phase == filesTrusted {
		*c = fileCheck{phase: filesSuspect}
	}
}

func (c *fileCheck) record(now int64, e FilesChecked) {
	next := fileCheck{phase: filesSuspect, checkedAt: now}
	switch {
	case e.Outage != "":
		next.outage, next.awaySince, next.awayAt = e.Outage, cmp.Or(c.awaySince, now), now
	case e.Problem == nil:
		next = fileCheck{}
	case c.outage != "" && now < c.awayAt+returnsWithin.Milliseconds():
		next.outage, next.awaySince, next.awayAt = "some DataNodes may not be back yet, and "+e.Problem.GetMessage(), c.awaySince, c.awayAt
	default:
		next.bad, next.problem = c.bad+1, e.Problem
	}
	*c = next
}

// nextAt is when the next check is due. The first is due at once.
func (c *fileCheck) nextAt() int64 {
	switch {
	case c.phase != filesSuspect:
		return never
	case c.bad >= badChecks || c.isOverdue():
		return c.checkedAt + recheckLater.Milliseconds()
	case c.outage != "":
		return c.checkedAt + recheckAway.Milliseconds()
	}
	return c.checkedAt + recheckSoon.Milliseconds()
}

func (s *Supervisor) suspectFiles(svc *service, failure *pb.Failure) {
	if failure.GetIncurable() {
		svc.FileProblem = &pb.FileProblem{Message: failure.GetSummary(), Hint: failure.GetHint()}
		svc.files = fileCheck{phase: filesIncurable}
	} else {
		svc.files.suspect()
	}
}

// readFileCheck declares a service's files broken, or mended, by the checks so far.
func (s *Supervisor) readFileCheck(svc *service) {
	switch check := svc.files; {
	case check.phase == filesTrusted:
		svc.FileProblem = nil
	case check.isOverdue():
		svc.FileProblem = &pb.FileProblem{Message: "HDFS has been away for over " + words.Span(outageAtMost) + ": " + check.outage, Hint: hintOutage}
	case check.bad >= badChecks && check.problem != nil:
		svc.FileProblem = check.problem
	}
}

// failIfFilesBroken fails the application if broken files leave a service unable to run.
func (s *Supervisor) failIfFilesBroken(svc *service) {
	if svc.GetFileProblem() == nil || s.isEnding() || svc.GetFailure() != nil || s.rolloutOf(svc) != nil {
		return
	}
	// A container that is still localizing will fail as well. One that has run a script has its files.
	hasFiles := func(i *pb.Instance) bool { return isRunning(i) || (isActive(i) && i.GetInPlace()) }
	if svc.count(isActive) > 0 && svc.count(hasFiles) == 0 {
		s.setPendingFailure(svc, nil, pb.FailureReason_FAILURE_REASON_FILES)
	}
}

func (s *Supervisor) checkFiles(svc *service) {
	if s.app.GetOutcome() == nil && s.due(svc.files.nextAt()) {
		svc.files.phase = filesChecking
		s.emit(CheckFiles{Service: svc.GetName(), Manifest: svc.current().revision.Manifest})
	}
}
