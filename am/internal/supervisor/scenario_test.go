package supervisor

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

var update = flag.Bool("update", false, "rewrite the scenarios with what the supervisor does now")

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// TestScenarios plays the stories in testdata. In them a line that starts with "|" is part of the spec, one with
// ">" is a command (see story.do), and the indented lines under it are what the supervisor made of that.
// A new spec starts a new application.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-file +now; rerun with -update if that is right)\n%s", diff)
			}
		})
	}
}

func play(t *testing.T, text string) string {
	var out strings.Builder
	var s *story
	var specText string
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		out.WriteString(line)
		if rest, ok := strings.CutPrefix(line, "| "); ok {
			specText += rest
		} else if command, ok := strings.CutPrefix(line, "> "); ok {
			if specText != "" {
				s = newStory(t, specText, &out)
				specText = ""
			}
			s.do(strings.TrimSpace(command))
		}
	}
	return out.String()
}

// noJitter is a random source under which delays are exact.
type noJitter struct{}

func (noJitter) Uint64() uint64 { return 1 }

// parseSpec fills in what every service must have and no story cares about.
func parseSpec(t interface{ Fatal(...any) }, text string) *spec.Spec {
	text = strings.ReplaceAll(text, "{...", "{script: x, resources: {memory: 128, vcores: 1}")
	parsed, err := spec.Parse([]byte(text), spec.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

type story struct {
	t          *testing.T
	out        *strings.Builder
	config     Config
	s          *Supervisor
	saved      *appstate.Ledger
	now, wake  time.Time
	containers int
	vouched    string // a container whose probes are answered at once
	// lastSaved is what the next master will read, once the journal cannot be written any more.
	lastSaved *pb.State
	// The agents know the instances that each container was told to run, and whose scripts were stopped or ended first.
	ran             map[string][]Run
	stopped, saving map[string]bool
	// given has each worker's latest task.
	given map[string]*pb.RunningTask
}

func newStory(t *testing.T, specText string, out *strings.Builder) *story {
	return &story{t: t, out: out, now: epoch, saved: appstate.NewLedger(0), config: Config{
		Spec: parseSpec(t, specText), AppID: "app", SubmittedAt: epoch, MaxAttempts: 4, Container: &pb.Container{}, Rand: rand.New(noJitter{}),
		Updates: map[string]*revision.Revision{},
	}, ran: map[string][]Run{}, stopped: map[string]bool{}, saving: map[string]bool{}, given: map[string]*pb.RunningTask{}}
}

func (y *story) say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		line = strings.TrimRight(line, "\n")
		if line != "" {
			fmt.Fprintf(y.out, "  %s\n", line)
		}
	}
}

func (y *story) handle(events ...Event) {
	for _, event := range events {
		y.s.Handle(y.now, event)
		y.reconcile()
	}
}

// container returns the container of an instance; any other name is taken for a container's own.
func (y *story) container(name string) string {
	if i := y.saved.Instance(name); i != nil {
		return i.GetContainer().GetId()
	}
	return name
}

// do runs one command. Text after ": " is its last argument, in which \n is a newline.
func (y *story) do(command string) {
	head, text, _ := strings.Cut(command, ": ")
	text = strings.ReplaceAll(text, `\n`, "\n")
	words := strings.Fields(head)
	arg := func(n int) string { return append(words, "", "", "")[n] }
	number := func(n int) int32 {
		value, _ := strconv.Atoi(arg(n))
		return int32(value)
	}
	duration, _ := time.ParseDuration(words[len(words)-1])
	id := y.container(arg(1))
	var err error
	switch arg(0) {
	case "start": // [STRAY...]: a master, the first or the next
		y.config.Attempt++
		if y.lastSaved != nil {
			y.saved = appstate.NewLedger(0)
			y.saved.Apply(y.lastSaved)
			y.lastSaved = nil
		}
		y.s = New(y.config, proto.CloneOf(y.saved.Snapshot()), y.now)
		y.s.Handle(y.now, Inherited{words[1:]})
	case "outage": // nothing more is saved until the next master starts
		y.lastSaved = proto.CloneOf(y.saved.Snapshot())
	case "wait":
		for end := y.now.Add(duration); !y.now.Equal(end); y.reconcile() {
			y.now = y.wake
			if y.wake.IsZero() || y.wake.After(end) {
				y.now = end
			}
		}
	case "grant", "up": // SERVICE NODE [SHAPE]; "up" goes on until the script runs
		y.containers++
		id = fmt.Sprint("c", y.containers)
		y.handle(Granted{arg(1), int(number(3)), &pb.Container{Id: id, Node: arg(2)}})
		if arg(0) == "up" {
			y.handle(Attached{Container: id}, Reported{id, &pb.Report{Instance: y.s.containers[id].holder.GetId()}})
		}
	case "attach":
		y.handle(attached(id, y.ran[id]))
	case "detach":
		y.handle(Detached{id})
	case "inherit":
		y.handle(Inherited{[]string{id}})
	case "reserve": // SERVICE NODE: a member of the gang gets as far as holding its ports
		y.do("grant " + arg(1) + " " + arg(2))
		id = fmt.Sprint("c", y.containers)
		y.handle(Attached{Container: id})
		y.do("prepared " + y.s.containers[id].holder.GetId())
	case "prepared", "reached": // INSTANCE [PEER[: ERROR]]
		place := &pb.Place{Address: "10.0.0." + id[1:], Interface: "eth0", CheckPort: 4000}
		report := &pb.Report{Instance: arg(1), Place: place, Waiting: true}
		if arg(0) == "reached" {
			report.Reach = &pb.Reach{Peer: toPeer(y.saved.Instance(arg(2))), Error: text}
		}
		y.handle(Reported{id, report})
	case "form": // every member reserves its ports and reaches the next, and they run; nothing is printed
		y.form()
	case "ready":
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Ready: true}})
	case "hung": // INSTANCE SILENCE: OUTPUT, in which NOTE stands for the agent's
		const finding = "printed nothing for 10m"
		tail := &pb.LogTail{Data: []byte(strings.Replace(text, "NOTE", appstate.Note(finding), 1))}
		exit := &pb.Exit{Code: 137, ProbeFailure: &pb.Exit_Hung{Hung: finding}, Tail: tail, SilentMs: duration.Milliseconds()}
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Exit: exit}})
	case "astray": // INSTANCE: ERROR; its node lacks the network that the spec asks for
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Exit: &pb.Exit{LaunchError: text, NoNetwork: true}}})
	case "started":
		y.handle(Reported{id, &pb.Report{Instance: arg(1)}})
	case "exit": // INSTANCE CODE [interrupted]: OUTPUT
		exit := &pb.Exit{Code: number(2), Interrupted: arg(3) == "interrupted", Stopped: y.stopped[arg(1)], Tail: &pb.LogTail{Data: []byte(text)}}
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Exit: exit}})
	case "saving":
		y.saving[arg(1)] = true
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Saving: true}})
	case "unsaved": // INSTANCE CODE: its outputs could not be uploaded
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Exit: &pb.Exit{Code: number(2), Stopped: y.stopped[arg(1)], OutputsError: text}}})
	case "left": // INSTANCE OUTPUT...: it succeeded
		y.handle(Reported{id, &pb.Report{Instance: arg(1), Exit: &pb.Exit{Stopped: y.stopped[arg(1)], OutputsLeft: words[2:]}}})
	case "complete": // INSTANCE STATUS: DIAGNOSTICS, from YARN
		y.handle(Completed{id, number(2), text})
	case "refuse":
		y.handle(LaunchFailed{id, text, arg(2) == "blameless"})
	case "probed":
		y.handle(Probed{id, map[string]Finding{"alive": Alive, "unknown": Unknown, "unreachable": Unreachable, "isolated": Isolated, "refused": Refused}[arg(2)]})
	case "vouch": // INSTANCE TIME: so long, its node answers every probe with "alive"; the probes are not printed
		y.vouch(id, duration)
	case "checked": // SERVICE[: PROBLEM]
		event := FilesChecked{Service: arg(1)}
		if text != "" {
			event.Problem = &pb.FileProblem{Message: text, Hint: "Mend it."}
		}
		y.handle(event)
	case "away": // SERVICE: OUTAGE, which the check of its files has found
		y.handle(FilesChecked{Service: arg(1), Outage: text})
	case "notice": // NODE [TIME]
		y.handle(Notice{Node: arg(1), Within: duration})
	case "unhealthy": // NODE: REPORT
		y.handle(Unhealthy{arg(1), text})
	case "shortage":
		y.handle(Shortage{Service: arg(1), Reason: text})
	case "reject":
		y.handle(Rejected{Service: arg(1), Reason: text, Shape: int(number(2))})
	case "scale": // SERVICE COUNT [VICTIM...]
		_, err = y.s.Scale(y.now, arg(1), int(number(2)), words[3:])
	case "live": // SERVICE COUNT: scale as Skein and Dask do
		_, err = y.s.ScaleLive(y.now, arg(1), int(number(2)), nil)
	case "template": // SERVICE MEMORY [RANK]: SCRIPT; it is for new ranks, and for that one's next instance
		svc := y.s.service(arg(1))
		changed := svc.spec
		changed.Script = text
		changed.Resources.Memory = spec.MiB(number(2))
		from := revision.New(fmt.Sprint("t", len(svc.templates)), &spec.Spec{Services: map[string]spec.Service{arg(1): changed}}, nil)
		y.config.Updates[from.Update] = from
		svc.makeCurrent(y.s.addTemplate(svc, from, 0))
		if arg(3) != "" {
			svc.slot(number(3)).Template = int32(len(svc.templates) - 1)
			y.s.markSlotChanged(svc.slot(number(3)))
		}
	case "try": // WORKER CODE: OUTPUT; it ends its task
		result := &pb.TaskResult{Task: y.given[arg(1)], Exit: &pb.Exit{Code: number(2), Tail: &pb.LogTail{Data: []byte(text)}}}
		y.handle(TasksReported{&pb.TaskReport{Worker: tasks.WorkerOf(y.s.instances[arg(1)].Instance), Results: []*pb.TaskResult{result}}})
	case "update": // SETTLE: SPEC
		to := revision.New(fmt.Sprint("u", len(y.config.Updates)), parseSpec(y.t, text), nil)
		y.config.Updates[to.Update] = to
		err = y.s.Update(y.now, to, y.s.app.GetUpdate(), Pace{Parallel: 1, Settle: duration})
	case "restart": // SERVICE SETTLE
		err = y.s.Restart(y.now, fmt.Sprint("r", y.now.Unix()), arg(1), Pace{Parallel: 1, Settle: duration})
	case "withdraw":
		err = y.s.Withdraw(y.now, arg(1))
	case "kill":
		err = y.s.Kill(y.now, arg(1))
	case "link": // ROUTE
		err = y.s.SetLink(&pb.Link{Route: arg(1)})
		for _, link := range y.s.app.GetLinks() {
			y.say("the page links to %s", link.GetRoute())
		}
	case "shutdown":
		err = y.s.Shutdown(y.now, pb.FinalStatus(pb.FinalStatus_value["FINAL_STATUS_"+arg(1)]), text)
	case "why":
		y.say("%s", appstate.Describe(appstate.Waits(y.saved.Snapshot(), y.now), y.now))
	default:
		y.t.Fatalf("unknown command %q", command)
	}
	if err != nil {
		y.say("refused: %v", err)
	}
	y.reconcile()
}

// attached is the greeting of an agent that has had those orders.
func attached(container string, ran []Run) Attached {
	event := Attached{Container: container}
	for _, run := range ran {
		event.Assignment = run.Assignment()
		event.Started = append(event.Started, run.Instance.GetId())
	}
	return event
}

func (y *story) vouch(container string, d time.Duration) {
	y.vouched = container
	y.do("wait " + d.String())
	y.vouched = ""
}

func (y *story) form() {
	out := y.out
	y.out = &strings.Builder{}
	defer func() { y.out = out }()
	members := y.s.gang.members()
	for _, i := range members {
		for i.held == nil {
			y.do(fmt.Sprintf("reserve %s n%d", i.GetService(), y.containers+1))
		}
		y.do("prepared " + i.GetId())
	}
	for n, i := range members {
		y.do("reached " + i.GetId() + " " + members[(n+1)%len(members)].GetId())
	}
	y.do("wait 1s")
	for _, i := range members {
		if !is[ordered](i.held.run) {
			y.t.Fatalf("%s was not told to run:\n%s", i.GetId(), y.out)
		}
		y.do("started " + i.GetId())
	}
}

func (y *story) reconcile() {
	batch := y.s.Reconcile(y.now)
	y.wake = batch.Wake
	y.checkWake()
	for _, i := range batch.Change.GetInstances() {
		if before := y.saved.Instance(i.GetId()); appstate.Ended(i) && !appstate.Ended(before) {
			charged := map[bool]string{true: ", charged", false: ", free"}[i.GetFailure().GetCharged()]
			if i.GetFailure() == nil {
				charged = ""
			}
			y.say("%s %s", i.GetId(), strings.TrimSuffix(appstate.StateName(i.GetState())+": "+i.GetExitMessage()+charged, ": "))
		}
	}
	before := appstate.LastUpdate(y.saved.Snapshot().GetApplication())
	if u := appstate.LastUpdate(batch.Change.GetApplication()); u != nil && (u.GetId() != before.GetId() || u.GetPhase() != before.GetPhase()) {
		y.say("the update is %s", appstate.PhaseName(u.GetPhase()))
	}
	y.saved.Apply(batch.Change)
	for _, action := range batch.Actions {
		if probe, ok := action.(Probe); ok && probe.Container.GetId() == y.vouched {
			y.handle(Probed{y.vouched, Alive})
		} else {
			y.sayAction(action)
		}
	}
}

// checkWake checks that a round has done all that is due and asked for its next wake-up, since no event may follow.
func (y *story) checkWake() {
	again := y.s.Reconcile(y.now)
	if !again.Wake.Equal(y.wake) || again.Change != nil || len(again.Actions) > 0 {
		y.t.Errorf("at %v a round asks to be woken at %v, but has left %+v", y.now.Sub(epoch), y.wake, again)
	}
}

func (y *story) sayAction(action Action) {
	switch a := action.(type) {
	case Ask:
		text := fmt.Sprintf("ask for %d %s", a.Count, a.Service)
		if a.Shape > 0 {
			text += fmt.Sprintf(" of shape %d, with %s", a.Shape, a.Resources.Memory)
		}
		if len(a.Avoid) > 0 {
			text += ", avoiding " + strings.Join(a.Avoid, " ")
		}
		if len(a.Exclude) > 0 {
			text += ", excluding " + strings.Join(a.Exclude, " ")
		}
		y.say("%s", text)
	case Launch:
		y.say("launch %s", a.Container.GetId())
	case Prepare:
		if a.Peer == nil {
			y.say("prepare %s in %s", a.Instance.GetId(), a.Container)
		} else {
			y.say("have %s reach %s", a.Instance.GetId(), a.Peer.GetInstance())
		}
	case Run:
		if !slices.ContainsFunc(y.ran[a.Container], func(r Run) bool { return r.Instance.GetId() == a.Instance.GetId() }) {
			y.ran[a.Container] = append(y.ran[a.Container], a)
		}
		var peers string
		for _, peer := range a.Peers {
			peers += " " + peer.GetInstance()
		}
		if peers != "" {
			peers = ", told of" + peers
		}
		if a.Instance.GetTemplate() > 0 {
			peers += fmt.Sprintf(", as %q with %s", a.Revision.Services[a.Instance.GetService()].Script, a.Resources.Memory)
		}
		y.say("run %s in %s as rank %d of %d, at %v%s", a.Instance.GetId(), a.Container, a.Instance.GetRank(), a.Size, y.now.Sub(epoch), peers)
	case RunTask:
		y.given[a.Instance] = a.Task
		if a.Task == nil {
			y.say("tell %s that there is no more", a.Instance)
		} else {
			y.say("give %s task %d, try %d", a.Instance, a.Task.GetTask(), a.Try)
		}
	case Stop:
		y.stopped[a.Instance.GetId()] = y.stopped[a.Instance.GetId()] || !y.saving[a.Instance.GetId()]
		y.say("stop %s within %v", a.Instance.GetId(), a.Grace)
	case Release:
		y.say("release %s", a.Container)
	case Probe:
		y.say("probe %s", a.Container.GetId())
	case CheckFiles:
		y.say("check the files of %s", a.Service)
	case Finish:
		y.say("finish %s", strings.TrimSpace(fmt.Sprint(appstate.StatusName(a.Outcome.GetStatus()), " ", a.Outcome.GetVerdict().GetCause(),
			map[bool]string{true: " and retry"}[a.Outcome.GetRetry()])))
		y.say("%s", a.Outcome.GetDiagnostics())
	}
}
