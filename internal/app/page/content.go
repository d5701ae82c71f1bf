package page

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/history"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// plotSteps is about what a plot has room for.
const plotSteps = 240

// content is all that the page shows. It copies named fields alone, so that nothing which is added to the
// state becomes public by accident. Times are Unix milliseconds.
type content struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	User        string     `json:"user"`
	Status      string     `json:"status"`
	Ended       bool       `json:"ended"`
	Attempt     int32      `json:"attempt"`
	Progress    float32    `json:"progress"`
	From        int64      `json:"from"`
	To          int64      `json:"to"`
	Masters     []int64    `json:"masters"`
	Waiting     string     `json:"waiting"`
	Verdict     string     `json:"verdict"`
	Diagnostics string     `json:"diagnostics"`
	Warnings    []string   `json:"warnings"`
	Links       []link     `json:"links"`
	Services    []*service `json:"services"`
	Logs        bool       `json:"logs"`
	Listed      bool       `json:"listed"`
	Version     int        `json:"version"`
	Update      *update    `json:"update"`
	// Culprit is the instance that the verdict blames, and CulpritTask the task, if it blames one.
	CulpritTask *taskName `json:"culprit_task"`
	Culprit     string    `json:"culprit"`
}

type taskName struct {
	Service string `json:"target"`
	Index   int32  `json:"task"`
}

type link struct {
	Name string `json:"name"`
	Href string `json:"href"`
}

type service struct {
	Name        string      `json:"name"`
	Wanted      int         `json:"wanted"`
	Running     int         `json:"running"`
	Pending     int         `json:"pending"`
	Failures    int64       `json:"failures"`
	InWindow    int         `json:"in_window"`
	MaxRestarts int32       `json:"max_restarts"`
	Memory      int64       `json:"memory"`
	VCores      int32       `json:"vcores"`
	Advice      string      `json:"advice"`
	Unlisted    int64       `json:"unlisted"`
	Instances   []*instance `json:"instances"`
	State       string      `json:"state"`
	After       []string    `json:"after"`
	Reason      string      `json:"reason"`
	Removed     bool        `json:"removed"`
	Tasks       *taskCounts `json:"tasks"`
	Outputs     bool        `json:"outputs"`
	// Steps divide the application's time evenly. One in which nothing ran is null.
	Steps []*step `json:"steps"`
}

type instance struct {
	ID         string  `json:"id"`
	Rank       int32   `json:"rank"`
	State      string  `json:"state"`
	Version    int     `json:"version"`
	Node       string  `json:"node,omitzero"`
	Message    string  `json:"message,omitzero"`
	Created    int64   `json:"created"`
	Granted    int64   `json:"granted,omitzero"`
	Started    int64   `json:"started,omitzero"`
	Ended      int64   `json:"ended,omitzero"`
	PeakMemory int64   `json:"peak_memory,omitzero"`
	CPUSeconds float64 `json:"cpu_seconds,omitzero"`
	memory     int64
}

// step holds the most that one instance of a service used, and the mean of them all.
type step struct {
	PeakMemory float64 `json:"peak_memory"`
	MeanMemory float64 `json:"mean_memory"`
	PeakCores  float64 `json:"peak_cores"`
	MeanCores  float64 `json:"mean_cores"`
	weight     float64
}

func describe(view *View, now time.Time) *content {
	app := view.State.GetApplication()
	verdict := app.GetOutcome().GetVerdict()
	c := &content{
		ID: app.GetId(), Name: app.GetName(), User: app.GetUser(), Status: view.Status, Ended: !view.EndedAt.IsZero(),
		Attempt: app.GetAttempt(), Progress: app.GetProgress(), Masters: app.GetAttemptsStartedAt(),
		From: app.GetSubmittedAt(), To: cmp.Or(view.EndedAt, now).UnixMilli(),
		Waiting: view.Waiting, Verdict: headline(verdict), Diagnostics: view.Diagnostics, Warnings: view.Warnings,
		Culprit: verdict.GetInstance(), Version: appstate.Version(app.GetUpdateNumber()), Update: describeUpdate(view.State),
	}
	if verdict != nil && verdict.Task != nil {
		c.CulpritTask = &taskName{Service: verdict.GetService(), Index: verdict.GetTask()}
	}
	for _, l := range app.GetLinks() {
		if l.GetName() != "" && !c.Ended {
			c.Links = append(c.Links, link{l.GetName(), href(l)})
		}
	}
	services := map[string]*service{}
	instances := map[string]*instance{}
	obstacles := appstate.Obstacles(view.State)
	for _, s := range view.State.GetServices() {
		services[s.GetName()] = &service{
			Name: s.GetName(), Failures: s.GetFailures(), InWindow: len(s.GetChargedAt()), MaxRestarts: s.GetMaxRestarts(),
			Memory: s.GetMemoryMb() << 20, VCores: s.GetVcores(), Removed: s.GetRemoved(), Outputs: keepsOutputs(app, s),
			Unlisted: s.GetNextNumber(), Instances: []*instance{}, Steps: make([]*step, plotSteps),
		}
		c.Services = append(c.Services, services[s.GetName()])
	}
	for _, i := range view.State.GetInstances() {
		if s := services[i.GetService()]; s != nil {
			instances[i.GetId()] = s.add(i, obstacles[s.Name], now)
			c.To = max(c.To, i.GetEndedAt())
		}
	}
	for _, s := range view.State.GetServices() {
		services[s.GetName()].addStage(s, app.GetOutcome())
	}
	c.To = max(c.To, c.From+1)
	for _, sample := range view.Samples {
		if s := services[sample.Service]; s != nil {
			s.plot(sample, c.From, c.To)
		}
		if i := instances[sample.Instance]; i != nil {
			i.memory = sample.MemoryBytes
			i.PeakMemory = max(i.PeakMemory, sample.MemoryBytes)
			i.CPUSeconds = rounded(i.CPUSeconds + sample.CPUSeconds)
		}
	}
	for _, summary := range history.ByService(view.Samples) {
		if s := services[summary.Service]; s != nil {
			s.Advice = summary.Advice
			s.average()
		}
	}
	return c
}

// headline leaves out the rest of a verdict, which quotes logs.
func headline(verdict *pb.Verdict) string {
	first, _, _ := strings.Cut(verdict.GetMessage(), "\n")
	if verdict != nil && verdict.Task != nil {
		first, _, _ = strings.Cut(first, ", with ") // the error that the tasks printed
	}
	return first
}

func (s *service) add(from *pb.Instance, obstacle string, now time.Time) *instance {
	i := &instance{
		ID: from.GetId(), Rank: from.GetRank(), State: appstate.StateName(from.GetState()), Node: from.GetContainer().GetNode(),
		Message: from.GetExitMessage(), Created: from.GetCreatedAt(), Granted: from.GetGrantedAt(), Started: from.GetStartedAt(), Ended: from.GetEndedAt(),
		Version: appstate.Version(from.GetUpdateNumber()),
	}
	if appstate.Wanted(from) {
		s.Wanted++
	}
	if appstate.Pending(from) {
		s.Pending++
		i.Message, _ = appstate.WaitReason(from, obstacle, now)
	} else if !appstate.Ended(from) {
		s.Running++
	}
	s.Instances = append(s.Instances, i)
	s.Unlisted--
	return i
}

// plot spreads a sample over the steps that it covers.
func (s *service) plot(sample history.Sample, from, to int64) {
	width := float64(to-from) / plotSteps
	end := min(float64(sample.Time.UnixMilli()-from)/width, plotSteps)
	start := max(end-1000*sample.Seconds/width, 0)
	for n := int(start); float64(n) < end; n++ {
		if s.Steps[n] == nil {
			s.Steps[n] = &step{}
		}
		at := s.Steps[n]
		memory := float64(sample.MemoryBytes)
		share := min(end, float64(n+1)) - max(start, float64(n))
		at.PeakMemory = max(at.PeakMemory, memory)
		at.PeakCores = max(at.PeakCores, sample.CPUSeconds/max(sample.Seconds, 1))
		at.MeanMemory += share * memory
		at.MeanCores += share * sample.Cores
		at.weight += share
	}
}

// average turns the weighted sums that plot has left into means.
func (s *service) average() {
	for _, at := range s.Steps {
		if at != nil && at.weight > 0 {
			at.MeanMemory = math.Round(at.MeanMemory / at.weight)
			at.MeanCores = rounded(at.MeanCores / at.weight)
			at.PeakCores = max(rounded(at.PeakCores), at.MeanCores)
		}
	}
}

func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }
