package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// peerFailureWindow is how close in time a peer's failure must be to explain a failure that only says that a
	// peer has gone, such as a reset connection.
	peerFailureWindow = 30 * time.Second
	maxGroups         = 3
)

// Decide names the cause of a failed application. The instances in failed, oldest first, are the failures that
// ended it. If those all only lost a peer, their cause is looked for among the others.
func Decide(headline string, failed, others []*pb.Instance) *pb.Verdict {
	primary := failed[0]
	if at := slices.IndexFunc(failed, func(i *pb.Instance) bool { return !i.GetFailure().GetLostPeer() }); at >= 0 {
		primary = failed[at]
	}
	paragraphs := []string{headline}
	if origin := rootFailure(primary, others); origin != nil {
		paragraphs = append(paragraphs,
			"It seems to have lost a peer. First: "+describe(origin),
			"Then: "+describe(primary))
		if origin.GetFailure().GetCause() != Lost {
			primary = origin
		}
	} else {
		paragraphs = append(paragraphs, describeGroups(primary, failed)...)
	}
	return &pb.Verdict{
		Cause:    primary.GetFailure().GetCause(),
		Service:  primary.GetService(),
		Instance: primary.GetId(),
		Node:     primary.GetContainer().GetNode(),
		ExitCode: primary.ExitCode,
		Message:  strings.Join(paragraphs, "\n\n"),
		Hint:     primary.GetFailure().GetHint(),
	}
}

// rootFailure returns the first real failure around the time that an instance lost its peer. It may have been
// reported later: peers notice a death before YARN says why.
func rootFailure(survivor *pb.Instance, others []*pb.Instance) *pb.Instance {
	if !survivor.GetFailure().GetLostPeer() {
		return nil
	}
	var origin *pb.Instance
	for _, other := range others {
		apart := time.Duration(other.GetEndedAt()-survivor.GetEndedAt()) * time.Millisecond
		if other.GetStartedAt() == 0 || other.GetFailure().GetLostPeer() || apart.Abs() > peerFailureWindow {
			continue
		}
		if origin == nil || other.GetEndedAt() < origin.GetEndedAt() {
			origin = other
		}
	}
	return origin
}

// describeGroups gives one paragraph to each kind of failure, the primary failure's first.
func describeGroups(primary *pb.Instance, failed []*pb.Instance) []string {
	kinds := []string{primary.GetFailure().GetSignature()}
	groups := map[string][]*pb.Instance{kinds[0]: nil}
	for _, instance := range failed {
		kind := instance.GetFailure().GetSignature()
		if _, seen := groups[kind]; !seen {
			kinds = append(kinds, kind)
		}
		groups[kind] = append(groups[kind], instance)
	}
	var paragraphs []string
	for n, kind := range kinds[:min(len(kinds), maxGroups)] {
		members := groups[kind]
		var lead string
		switch {
		case len(failed) == 1:
		case len(members) == 2 && len(failed) == 2:
			lead = fmt.Sprintf("Both failed the same way, %s. First: ", onNodes(members))
		case len(members) == len(failed):
			lead = fmt.Sprintf("All %d failed the same way, %s. First: ", len(members), onNodes(members))
		case len(members) > 1:
			lead = fmt.Sprintf("%d of %d failed this way, %s. First: ", len(members), len(failed), onNodes(members))
		case n == 0:
			lead = "First: "
		default:
			lead = "Also: "
		}
		paragraphs = append(paragraphs, lead+describe(members[0]))
	}
	if more := len(kinds) - maxGroups; more > 0 {
		paragraphs = append(paragraphs, "And "+words.Count(more, "other kind")+" of failure; yarnctl ps lists them.")
	}
	return paragraphs
}

// Also returns paragraphs on the first few of some further failures, each after a blank line.
func Also(failed []*pb.Instance) string {
	var text strings.Builder
	for _, i := range failed[:min(len(failed), maxGroups-1)] {
		text.WriteString("\n\nAlso: " + describe(i))
	}
	return text.String()
}

func onNodes(instances []*pb.Instance) string {
	nodes := map[string]bool{}
	for _, instance := range instances {
		nodes[instance.GetContainer().GetNode()] = true
	}
	return "on " + words.Count(len(nodes), "node")
}

func describe(i *pb.Instance) string {
	text := fmt.Sprintf("%s on %s, %s", i.GetId(), cmp.Or(i.GetContainer().GetNode(), "no node"), i.GetFailure().GetSummary())
	if excerpt := i.GetFailure().GetExcerpt(); excerpt != "" {
		text += "\n" + indent(excerpt)
	}
	return text
}

// maxDiagnostics bounds what goes into YARN's report, which the ResourceManager stores and lists.
const maxDiagnostics = 4096

// Conclude returns the outcome of an application that did not succeed, with the verdict laid out as the
// text that YARN's diagnostics, the command line and the Go error all show.
func Conclude(app *pb.Application, status pb.FinalStatus, v *pb.Verdict, now time.Time) *pb.Outcome {
	took := words.Span(now.Sub(time.UnixMilli(app.GetSubmittedAt())))
	opening := fmt.Sprintf("%s %s after %s: ", app.GetId(), appstate.StatusName(status), took)
	return &pb.Outcome{Status: status, Verdict: v, At: now.UnixMilli(), Diagnostics: layOut(app.GetId(), opening, v)}
}

// OfRollback lays out the verdict on an update as [Conclude] does.
func OfRollback(id string, v *pb.Verdict) string {
	return layOut(id, "the update was rolled back, and "+id+" runs on as before: ", v)
}

func layOut(id, opening string, v *pb.Verdict) string {
	headline, detail, _ := strings.Cut(v.GetMessage(), "\n")
	text := opening + headline
	if detail != "" {
		text += "\n" + indent(detail)
	}
	advice := v.GetHint()
	if v.Task != nil {
		advice += fmt.Sprintf("\nFull log: yarnctl logs %s %s --task %d\nRun the rest again: yarnctl rerun %[1]s --failed", id, v.GetService(), v.GetTask())
	} else if v.GetInstance() != "" && v.GetCause() != Localization && v.GetCause() != Launch {
		advice += fmt.Sprintf("\nFull log: yarnctl logs %s %s", id, v.GetInstance())
	}
	if advice != "" {
		advice = "\n\n" + indent(keepStart(strings.TrimSpace(advice), maxDiagnostics/4))
	}
	return keepStart(text, maxDiagnostics-len(advice)) + advice
}

// Truncate cuts a caller's own message to fit into YARN's diagnostics.
func Truncate(message string) string { return keepStart(message, maxDiagnostics) }
