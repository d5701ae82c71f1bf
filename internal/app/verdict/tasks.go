package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// listedTasks is how many of the tasks that failed in one way are named.
	listedTasks = 8
	// maxTaskMessage bounds the line that is kept of each failed try.
	maxTaskMessage = 200
)

// OfTask explains a try that an agent reported as failed.
func OfTask(subject Subject, exit *pb.Exit, timeout time.Duration) *pb.Failure {
	switch {
	case exit.GetTimedOut():
		return finish(&pb.Failure{
			Cause: Timeout, Summary: "it reached its timeout of " + words.Span(timeout),
			Excerpt: strings.Join(lastLines(subject.outputLines(exit.GetTail()), plainLines), "\n"),
			Hint:    "If it only needs longer, raise " + Field(subject.Service, "tasks.timeout") + ".",
		})
	case exit.GetCode() == 0 && exit.GetOutputsError() != "":
		return OfOutputs(subject, exit.GetOutputsError())
	}
	return OfScript(subject, exit)
}

// KindOf is equal for tasks that failed in the same way. It is coarser than a signature, since each task's error may
// quote its own parameters.
func KindOf(f *pb.Failure) string {
	kind, _, _ := strings.Cut(f.GetSignature(), ": ")
	return kind
}

// OneLine puts a failure into a line for a table.
func OneLine(f *pb.Failure) string {
	return keepStart(strings.TrimSuffix(f.GetSummary()+": "+strings.TrimSpace(f.GetErrorLine()), ": "), maxTaskMessage)
}

// TaskGroup is the tasks that failed for good in one way.
type TaskGroup struct {
	// Tasks are in order.
	Tasks []int32
	// Kind is nil for those whose kinds were too many to keep. Worker ran the task that it quotes.
	Kind   *pb.FailureKind
	Worker *pb.Worker
}

// OfTasks names the failed tasks of a service, the largest group first. If they were not all tried, stopped says why.
func OfTasks(service string, total int, groups []TaskGroup, stopped string) *pb.Verdict {
	size := func(g TaskGroup) int {
		if g.Kind == nil {
			return 0
		}
		return len(g.Tasks)
	}
	slices.SortStableFunc(groups, func(a, b TaskGroup) int { return cmp.Compare(size(b), size(a)) })
	var failed []int32
	for _, g := range groups {
		failed = append(failed, g.Tasks...)
	}
	slices.Sort(failed)
	first := groups[0]
	headline := fmt.Sprintf("%s: %d of %d failed: %s", service, len(failed), total, listTasks(failed))
	if len(groups) == 1 && first.Kind != nil {
		headline += ", with " + cmp.Or(strings.TrimSpace(first.Kind.GetFailure().GetErrorLine()), first.Kind.GetFailure().GetSummary())
	}
	paragraphs := []string{headline}
	if stopped != "" {
		paragraphs = append(paragraphs, stopped)
	}
	for n, g := range groups {
		if n == maxGroups || g.Kind == nil {
			paragraphs = append(paragraphs, "Others failed in other ways; yarnctl tasks --failed lists them.")
			break
		}
		paragraphs = append(paragraphs, g.describe(len(groups) > 1))
	}
	return &pb.Verdict{
		Cause: cmp.Or(first.Kind.GetFailure().GetCause(), Exit), Service: service, Instance: first.Worker.GetInstance(),
		Node: first.Worker.GetContainer().GetNode(), ExitCode: first.exitCode(), Task: new(cmp.Or(first.Kind, &pb.FailureKind{Task: failed[0]}).GetTask()),
		Message: strings.Join(paragraphs, "\n\n"), Hint: first.Kind.GetFailure().GetHint(),
	}
}

func (g TaskGroup) exitCode() *int32 {
	if g.Kind == nil {
		return nil
	}
	return g.Kind.ExitCode
}

func (g TaskGroup) describe(withList bool) string {
	text := describe(&pb.Instance{Id: fmt.Sprint("Task ", g.Kind.GetTask()), Container: g.Worker.GetContainer(), Failure: g.Kind.GetFailure()})
	if withList && len(g.Tasks) > 1 {
		return fmt.Sprintf("%d failed this way: %s. %s", len(g.Tasks), listTasks(g.Tasks), text)
	}
	return text
}

func listTasks(tasks []int32) string {
	var names []string
	for _, task := range tasks[:min(len(tasks), listedTasks)] {
		names = append(names, fmt.Sprint(task))
	}
	if more := len(tasks) - listedTasks; more > 0 {
		names = append(names, fmt.Sprint(more, " more"))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}
