package supervisor

import (
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// badChecks in a row, recheckSoon apart, show that a file stays broken rather than that a DataNode blinked.
	badChecks   = 3
	recheckSoon = 1500 * time.Millisecond
	// recheckLater looks for a repair while the service lives on with the instances that it has.
	recheckLater = 30 * time.Second
)

// fileCheck is the inquiry that follows a localization failure.
type fileCheck struct {
	suspect  bool
	checking bool
	checkAt  int64
	bad      int
	problem  *pb.FileProblem
	// incurable is set for a fault that reading the file does not show, such as a damaged archive.
	incurable bool
}

func (s *Supervisor) suspectFiles(svc *service, failure *pb.Failure) {
	if failure.GetIncurable() {
		svc.Broken = &pb.FileProblem{Message: failure.GetSummary(), Hint: failure.GetHint()}
		svc.files = fileCheck{incurable: true}
	} else if !svc.files.suspect && !svc.files.incurable {
		svc.files = fileCheck{suspect: true, checkAt: s.now}
	}
	s.wakeAt(s.now) // this round may be past checking files
}

func (s *Supervisor) checkFiles(svc *service) {
	if check := &svc.files; check.suspect && !check.checking && s.app.GetOutcome() == nil && s.due(check.checkAt) {
		check.checking = true
		s.emit(CheckFiles{svc.GetName()})
	}
	if svc.GetBroken() == nil || s.isEnding() {
		return
	}
	// A container that is still localizing will fail as well. One that has run a script has its files.
	hasFiles := func(i *pb.Instance) bool { return isRunning(i) || (isActive(i) && i.GetInPlace()) }
	if svc.count(isActive) > 0 && svc.count(hasFiles) == 0 {
		s.doom(svc, nil, pb.DoomReason_DOOM_REASON_FILES)
	}
}

func (e FilesChecked) apply(s *Supervisor) {
	svc := s.service(e.Service)
	if svc == nil || !svc.files.checking {
		return
	}
	if e.Problem == nil {
		svc.files, svc.Broken = fileCheck{}, nil
		return
	}
	check := &svc.files
	check.checking, check.problem, check.checkAt = false, e.Problem, s.after(recheckSoon)
	if check.bad++; check.bad >= badChecks {
		svc.Broken, check.checkAt = e.Problem, s.after(recheckLater)
	}
}
