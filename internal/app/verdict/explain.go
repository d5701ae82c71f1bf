// Package verdict turns the traces of a failure into words: what happened, the lines of the log that show it, and
// what to do. Everything that it returns may be shown to anyone, because YARN's diagnostics are public.
//
// The functions named Of… explain one failure, and [Decide] picks the one that an application's verdict names.
// The hints for what a script printed are a table in hints.go, and those for YARN's own errors are in diagnostics.go.
package verdict

import (
	"cmp"
	"fmt"
	"strings"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// The causes of a verdict. Scripts rely on these spellings.
const (
	Exit          = "exit"
	Memory        = "memory"
	Localization  = "localization"
	Launch        = "launch"
	NotReady      = "not_ready"
	Hung          = "hung"
	Disk          = "disk"
	Node          = "node"
	Timeout       = "timeout"
	Unschedulable = "unschedulable"
	Master        = "master"
	Killed        = "killed"
)

// Lost is the cause of a failure that the cluster is to blame for. It is never a verdict's cause.
const Lost = "lost"

// YARN's exit statuses. The negative ones are its own reasons for ending a container.
const (
	statusLaunchFailed   = -1
	statusAborted        = -100
	statusDisksFailed    = -101
	statusPreempted      = -102
	statusVirtualMemory  = -103
	statusPhysicalMemory = -104
	statusStoppedByUs    = -105
	statusKilledByRM     = -106
	statusApplicationEnd = -107
	statusMadeRoom       = -108
	statusExcessLogs     = -109

	// StatusNotLocalized is the status of a container whose files could not be fetched.
	StatusNotLocalized = -1000
)

// Subject is the service that failed, as far as an explanation needs to know it.
type Subject struct {
	Service string
	Rank    int
	// Memory is what the spec asks for.
	Memory spec.MiB
	// HasWorkdir and HasPython are set if the spec gives it those.
	HasWorkdir, HasPython bool
	// Env holds its variables; the values of those that look secret are masked.
	Env map[string]string
}

// Field returns the path in the spec of a service's field, or of the master's.
func Field(service, name string) string {
	if service == spec.MasterService {
		return "master." + name
	}
	return "services." + service + "." + name
}

// OfScript explains an end that the agent reported.
func OfScript(subject Subject, exit *pb.Exit) *pb.Failure {
	if exit.GetNoNetwork() {
		return ofNoNetwork(exit.GetLaunchError())
	}
	if exit.GetProbeFailure() != nil {
		return subject.ofProbe(exit)
	}
	if exit.GetUnwritable() {
		return subject.ofUnwritable(exit.GetLaunchError())
	}
	if problem := exit.GetLaunchError(); problem != "" {
		return finish(&pb.Failure{Cause: Launch, Summary: "its script could not be started", Excerpt: subject.mask(problem)})
	}
	lines := subject.outputLines(exit.GetTail())
	failure := subject.ofDaskWorker(lines)
	if exit.GetOutOfMemory() {
		failure = subject.ofKernelKill(exit.GetCode(), lines)
	} else if failure == nil {
		failure = subject.ofExit(exit, lines)
	}
	if exit.GetOutputsError() != "" {
		failure.Summary += "; " + OfOutputs(subject, exit.GetOutputsError()).GetSummary()
	}
	return finish(failure)
}

// ofExit explains a script's exit code by the last lines of its output.
func (s Subject) ofExit(exit *pb.Exit, lines []string) *pb.Failure {
	excerpt, keyLine := findError(lines)
	excerpt, forHint := withFirstError(excerpt, lines)
	failure := &pb.Failure{Cause: Exit, Summary: fmt.Sprintf("exit code %d", exit.GetCode()), Excerpt: strings.Join(excerpt, "\n")}
	signal := cmp.Or(exit.GetSignal(), signalOfCode(exit.GetCode()))
	if signal != "" {
		failure.Summary = fmt.Sprintf("killed by %s (exit code %d)", signal, exit.GetCode())
	}
	failure.Hint = cmp.Or(s.signalHint(signal), s.outputHint(forHint), codeHint(exit.GetCode()))
	if exit.GetInterrupted() && exit.GetCode() == 0 {
		failure.Summary = "interrupted by a SIGTERM from outside its container (exit code 0)"
		failure.Hint = "It may not have finished its work. Look for yarn container -signal, or for someone on the node."
	}
	failure.LostPeer = lostItsPeer(keyLine)
	failure.ErrorLine = keyLine
	failure.Signature = failure.GetSummary() + " " + withoutNumbers(keyLine)
	return failure
}

// OfContainer explains an end that YARN reported. The agent's last report, if any, supplies the output.
func OfContainer(subject Subject, status int32, diagnostics string, started bool, last *pb.Exit) *pb.Failure {
	diagnostics = subject.mask(diagnostics)
	switch status {
	case StatusNotLocalized:
		return finish(ofLocalization(diagnostics))
	case statusPhysicalMemory, statusVirtualMemory:
		failure := subject.ofMemory(status == statusVirtualMemory, diagnostics)
		failure.Excerpt = strings.Join(lastLines(subject.outputLines(last.GetTail()), plainLines), "\n")
		return finish(failure)
	case statusExcessLogs:
		return finish(&pb.Failure{
			Cause: Exit, Summary: "killed by YARN for writing too much log",
			Hint: "Print less, or write the output to a file in the container's folder.",
		})
	case statusPreempted:
		return OfLoss("preempted by YARN's scheduler")
	case statusDisksFailed:
		return OfNodeLoss("its node's disks failed")
	case statusAborted:
		if WentWithNode(diagnostics) {
			return OfNodeLoss("its node was lost")
		}
		return OfLoss("YARN took its container back")
	case statusStoppedByUs, statusKilledByRM, statusApplicationEnd, statusMadeRoom:
		return OfLoss("YARN stopped its container")
	}
	if !started || status == statusLaunchFailed {
		return finish(subject.ofLaunch(status, diagnostics))
	}
	return OfScript(subject, &pb.Exit{Code: status, Tail: last.GetTail()})
}

// OfLoss describes a failure that is not the user's fault.
func OfLoss(summary string) *pb.Failure {
	return &pb.Failure{Cause: Lost, Summary: summary, Signature: summary}
}

// OfRefusal explains a container that its node would not start.
func OfRefusal(subject Subject, reason string) *pb.Failure {
	f := &pb.Failure{Cause: Launch, Summary: "its node refused to start the container", Excerpt: deepestCause(subject.mask(reason))}
	if strings.Contains(reason, "This token is expired") {
		f.Summary += ", since by its clock the grant had expired"
		f.Hint = "The node's clock is probably ahead of the ResourceManager's. Tell the cluster's administrator."
		f.NodeSuspect = true
	}
	return finish(f)
}

// finish bounds a failure's size, since every ended instance keeps one. It also gives it a signature, by which
// like failures are grouped, unless it has one.
func finish(f *pb.Failure) *pb.Failure {
	f.Excerpt = keepEnd(f.GetExcerpt(), maxExcerpt)
	if f.GetSignature() == "" {
		f.Signature = f.GetCause() + " " + withoutNumbers(f.GetSummary())
	}
	return f
}
