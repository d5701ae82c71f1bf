package logread

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// briefTasks is the most tasks of one service whose logs a person could follow.
const briefTasks = 20

// chosenLog is one log to read: an instance's, or else a plain file.
type chosenLog struct {
	container
	label    Label
	instance *pb.Instance
	// file and size describe a plain file.
	file string
	size int64
	// missing is set if this stands for files that could not be listed, and says why.
	missing string
}

// mode is how logs are chosen. It is decided once, by the first snapshot that shows whether there is a state.
type mode int

const (
	undecided mode = iota
	byInstance
	// byContainer is for an application with no state to list its instances.
	byContainer
)

// chooser works out, from each snapshot, which logs are wanted.
type chooser struct {
	app     Application
	options Options
	mode    mode
	files   *fileChooser
	// toldOfOutage is set once a follower has said that it waits for HDFS.
	toldOfOutage bool
	// yarnMasters is YARN's last list of masters, which it gave during the attempt yarnMastersAttempt.
	yarnMasters        []*pb.Container
	yarnMastersAttempt int
}

func newChooser(app Application, options Options, finder *finder) *chooser {
	files := &fileChooser{app: app, options: options, finder: finder, byID: map[string]*listedContainer{}}
	return &chooser{app: app, options: options, files: files}
}

func (c *chooser) choose(ctx context.Context, s *Snapshot) ([]*chosenLog, error) {
	if c.mode == undecided {
		if err := c.decideMode(s); err != nil {
			return nil, err
		}
	}
	var masters []container
	if c.options.Master || c.mode == byContainer || (c.options.AllFiles && !c.options.narrowed()) {
		var err error
		masters, err = c.masterContainers(ctx, s)
		if err != nil {
			return nil, err
		}
	}
	if c.options.Master && len(masters) == 0 && s.Ended {
		return nil, errkind.Errorf(kinds.ErrNotFound, "%s has no master's log, since YARN never started one; yarnctl status says why", s.ID)
	}
	if c.mode == byContainer {
		return c.files.choose(ctx, s, masters, !c.options.Master, nil)
	}
	chosen := masterLogs(masters)
	containers := masters
	if !c.options.Master {
		instances, err := c.instances(s)
		if err != nil {
			return nil, err
		}
		chosen = instanceLogs(s, instances)
		containers = append(containers, containersOf(s, instances)...)
	}
	if !c.options.AllFiles {
		return chosen, nil
	}
	alreadyRead := func(container, file string) bool { return partOfLog(s, chosen, container, file) }
	others, err := c.files.choose(ctx, s, containers, !c.options.Master && !c.options.narrowed(), alreadyRead)
	return slices.Concat(chosen, others), err
}

func (c *chooser) decideMode(s *Snapshot) error {
	var whyNoState string
	switch {
	case s.Foreign:
		whyNoState = fmt.Sprintf("%s is a %s application", s.ID, s.Type)
	case s.State != nil || c.options.Master:
		c.mode = byInstance
		c.notifyOfForgotten(s)
		return nil
	case s.Outage != nil:
		return c.decideModeInOutage(s)
	case len(s.Warnings) > 0 && (!c.options.Follow || s.Ended || s.Denied):
		whyNoState = fmt.Sprintf("of %s, %s", s.ID, s.Warnings[0])
	case s.Ended:
		whyNoState = "the history of " + s.ID + " has been removed"
	default:
		if !c.options.Follow {
			c.app.Notify("there are no logs yet; %s", s.WaitingReason())
		}
		return nil
	}
	c.mode = byContainer
	if c.options.Rank != nil || c.options.Failed || !c.options.Since.IsZero() {
		return errkind.Errorf(kinds.ErrInvalid, "%s, so its logs cannot be chosen by rank, failure or time", whyNoState)
	}
	if target := c.options.Target; target != "" && !isContainerOf(target, s.ID) {
		return errkind.Errorf(kinds.ErrInvalid, "%s, so its logs are chosen by the id of one of its containers, which %q is not", whyNoState, target)
	}
	return nil
}

// decideModeInOutage leaves a follower waiting for HDFS. Anyone else gets what the nodes have, where YARN can say
// which containers to ask for.
func (c *chooser) decideModeInOutage(s *Snapshot) error {
	if c.options.Follow && !s.Ended {
		if !c.toldOfOutage {
			c.app.Notify("still trying: %v", s.Outage)
		}
		c.toldOfOutage = true
		return nil
	}
	needsState := c.options.Rank != nil || c.options.Failed || !c.options.Since.IsZero()
	listed := isContainerOf(c.options.Target, s.ID) || (c.options.Target == "" && s.Running)
	if needsState || !listed {
		return s.Outage
	}
	c.mode = byContainer
	c.app.Notify("these logs come by container, not by instance; %v", s.Outage)
	return nil
}

func isContainerOf(container, application string) bool {
	id, err := yarn.ParseContainerID(container)
	return err == nil && yarn.FormatApplicationID(id.GetAppAttemptId().GetApplicationId()) == application
}

// notifyOfForgotten says how many of the wanted instances ended so long ago that the master no longer lists them.
func (c *chooser) notifyOfForgotten(s *Snapshot) {
	unlisted := map[string]int64{}
	for _, service := range s.State.GetServices() {
		unlisted[service.GetName()] = service.GetNextNumber()
	}
	for _, i := range s.State.GetInstances() {
		unlisted[i.GetService()]--
	}
	count := 0
	for service, n := range unlisted {
		if n > 0 && (c.options.Target == "" || c.options.Target == service) {
			count += int(n)
		}
	}
	if count > 0 && !c.options.Master && (!c.options.AllFiles || c.options.narrowed()) {
		c.app.Notify("this leaves out %s that ended too long ago to be listed; once the application has ended, "+
			"yarnctl logs %s --all-files has them", words.Count(count, "instance"), s.ID)
	}
}

// instances returns those that are wanted, started or not.
func (c *chooser) instances(s *Snapshot) ([]*pb.Instance, error) {
	target, rank := c.options.Target, c.options.Rank
	var services, leftOut []string
	for _, service := range s.State.GetServices() {
		services = append(services, service.GetName())
		if c.options.Brief && service.GetTasks().GetTotal() > briefTasks {
			leftOut = append(leftOut, service.GetName())
		}
	}
	selected := slices.DeleteFunc(slices.Clone(s.State.GetInstances()), func(i *pb.Instance) bool {
		return (target != "" && i.GetService() != target && i.GetId() != target) || slices.Contains(leftOut, i.GetService())
	})
	if len(selected) == 0 && target != "" && len(services) > 0 && !slices.Contains(services, target) {
		return nil, errkind.Errorf(kinds.ErrNotFound, "%s has no service or instance %q; its services are %s, and yarnctl ps lists its instances",
			s.ID, target, strings.Join(services, ", "))
	}
	selected = slices.DeleteFunc(selected, func(i *pb.Instance) bool { return rank != nil && int(i.GetRank()) != *rank })
	if len(selected) == 0 && rank != nil && s.State != nil && (!c.options.Follow || s.Ended) {
		return nil, errkind.Errorf(kinds.ErrNotFound, "no such instance of %s has had the rank %d; yarnctl ps lists them", s.ID, *rank)
	}
	selected = slices.DeleteFunc(selected, func(i *pb.Instance) bool { return c.options.Failed && i.GetState() != appstate.Failed })
	if len(selected) == 0 && c.options.Failed && !c.options.Follow {
		c.app.Notify("no such instance of %s has failed", s.ID)
	}
	return slices.DeleteFunc(selected, func(i *pb.Instance) bool {
		const lateOutput = time.Minute // an instance can be declared ended while its script still writes
		return appstate.Ended(i) && i.GetEndedAt() > 0 && c.options.tooOld(i.GetEndedAt()+lateOutput.Milliseconds())
	}), nil
}

func instanceLogs(s *Snapshot, instances []*pb.Instance) []*chosenLog {
	var chosen []*chosenLog
	for _, i := range instances {
		if i.GetStartedAt() != 0 {
			chosen = append(chosen, &chosenLog{
				container: container{i.GetContainer(), appstate.Ended(i) || s.Ended},
				label:     Label{Instance: i.GetId(), Service: i.GetService(), Rank: int(i.GetRank())},
				instance:  i,
			})
		}
	}
	return chosen
}

// containersOf returns the container of each instance that started, or failed to. One may come several times.
func containersOf(s *Snapshot, instances []*pb.Instance) []container {
	// A restart in place keeps the container, so it has ended only if all its instances have.
	inUse := map[string]bool{}
	for _, i := range s.State.GetInstances() {
		if !appstate.Ended(i) && !s.Ended {
			inUse[i.GetContainer().GetId()] = true
		}
	}
	var containers []container
	for _, i := range instances {
		launched := i.GetStartedAt() != 0 || i.GetFailure().GetCause() == verdict.Launch
		if launched && i.GetContainer() != nil {
			containers = append(containers, container{i.GetContainer(), !inUse[i.GetContainer().GetId()]})
		}
	}
	return containers
}

// masterContainers returns one for each attempt. The state lacks a master that died before it saved anything, so
// YARN is asked for those.
func (c *chooser) masterContainers(ctx context.Context, s *Snapshot) ([]container, error) {
	saved := s.State.GetApplication().GetMasters()
	// YARN is asked again while its list is short, since the latest attempt may have had no container yet.
	if len(saved) < s.Attempt && (c.yarnMastersAttempt != s.Attempt || len(c.yarnMasters) < s.Attempt) {
		listed, err := c.app.Platform.masterContainers(ctx, s.Report)
		if err != nil && len(saved) == 0 {
			return nil, err
		}
		c.yarnMasters = listed
		c.yarnMastersAttempt = s.Attempt
	}
	all := slices.Concat(saved, c.yarnMasters)
	slices.SortStableFunc(all, func(a, b *pb.Container) int { return cmp.Compare(attemptOf(a), attemptOf(b)) })
	var masters []container
	for _, master := range slices.CompactFunc(all, func(a, b *pb.Container) bool { return a.GetId() == b.GetId() }) {
		masters = append(masters, container{master, attemptOf(master) < s.Attempt || s.Ended})
	}
	return masters, nil
}

func attemptOf(master *pb.Container) int {
	id, _ := yarn.ParseContainerID(master.GetId()) // this fails for a local run, which has one attempt
	return max(int(id.GetAppAttemptId().GetAttemptId()), 1)
}

func masterLogs(masters []container) []*chosenLog {
	chosen := make([]*chosenLog, len(masters))
	for n, master := range masters {
		label := Label{Instance: fmt.Sprintf("master.%d", attemptOf(master.Container))}
		chosen[n] = &chosenLog{container: master, label: label, file: appstate.MasterLog}
	}
	return chosen
}
