package skeindriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/skeinspec"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	skeinpb "github.com/yarnctl/yarnctl/proto/skein"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// A starting application is polled quickly at first, since a short one is not RUNNING for long.
	shortestPoll = 20 * time.Millisecond
	longestPoll  = time.Second
	pollDivisor  = 200
	// explainEvery separates the log lines that say why it still waits. An ordinary start is over before the first.
	explainEvery = 15 * time.Second
)

func (d *driver) Submit(ctx context.Context, request *skeinpb.ApplicationSpec) (*skeinpb.Application, error) {
	s := skeinspec.Decode(request)
	s.Master.Security = cmp.Or(s.Master.Security, &spec.Security{CertBytes: string(d.key.GetCertificate()), KeyBytes: string(d.key.GetPrivateKey())})
	inheritLang(s)
	app, err := d.client.Submit(ctx, s)
	if refused, ok := errors.AsType[*client.RefusedError](err); ok {
		return nil, explainRefusal(refused)
	} else if err != nil {
		return nil, err
	}
	d.log.Info("submitted", "application", app.ID())
	return &skeinpb.Application{Id: app.ID()}, nil
}

// inheritLang gives scripts the submitter's LANG, as Skein does, unless they have their own.
func inheritLang(s *spec.Spec) {
	lang, set := os.LookupEnv("LANG")
	if !set {
		return
	}
	withLanguage := func(own map[string]string) map[string]string {
		env := map[string]string{"LANG": lang}
		maps.Copy(env, own)
		return env
	}
	s.Master.Env = withLanguage(s.Master.Env)
	for name, service := range s.Services {
		service.Env = withLanguage(service.Env)
		s.Services[name] = service
	}
}

// explainRefusal makes a resource that the cluster lacks a ValueError, and all else a DriverError, as Skein does.
func explainRefusal(refused *client.RefusedError) error {
	for _, problem := range refused.Problems {
		for field, resource := range map[string]string{".resources.gpus": capacity.GPU, ".resources.fpgas": capacity.FPGA} {
			if strings.HasSuffix(problem.Field, field) {
				return invalid("Resource '%s' cannot be had as asked:\n%v", resource, refused)
			}
		}
	}
	return fmt.Errorf("this spec cannot run here:\n%w", refused)
}

// find looks an application up by id only: a Skein program's mistyped id must not find an application by its name.
func (d *driver) find(ctx context.Context, id string) (*client.Application, *client.Report, error) {
	app, err := d.client.Application(ctx, id)
	if (err == nil && app.ID() != id) || (errors.Is(err, client.ErrNotFound) && strings.Count(id, "_") != 2) {
		return nil, nil, invalid("Invalid application id %q; one looks like application_1526134340424_0012", id)
	} else if err != nil {
		return nil, nil, err
	}
	report, err := app.Report(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Skein's own applications are accepted too, so that someone who has just switched can still manage them.
	if report.Type != "yarnctl" && report.Type != "skein" {
		return nil, nil, invalid("%s is a %s application, not one of Skein's or yarnctl's", id, report.Type)
	}
	return app, report, nil
}

func (d *driver) GetStatus(ctx context.Context, request *skeinpb.Application) (*skeinpb.ApplicationReport, error) {
	app, report, err := d.find(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	return d.withVerdict(ctx, app, report), nil
}

// withVerdict converts a report. For a failed application it prefers our own, which explains a lost master better.
func (d *driver) withVerdict(ctx context.Context, app *client.Application, report *client.Report) *skeinpb.ApplicationReport {
	if report.State == client.StateFailed {
		if status, err := app.Status(ctx); err == nil {
			report = &status.Report
		}
	}
	return d.toReport(report)
}

// WaitForStart waits for as long as the caller does: a queue may be full for hours.
func (d *driver) WaitForStart(ctx context.Context, request *skeinpb.Application) (*skeinpb.ApplicationReport, error) {
	app, report, err := d.find(ctx, request.GetId())
	start := time.Now()
	explainedAt := start
	polls := pause.Growing{Divisor: pollDivisor, Shortest: shortestPoll, Longest: longestPoll}
	for ; err == nil; report, err = app.Report(ctx) {
		if report.State == client.StateRunning || report.State.Ended() {
			return d.withVerdict(ctx, app, report), nil
		}
		if time.Since(explainedAt) > explainEvery {
			explainedAt = time.Now()
			if status, err := app.Status(ctx); err == nil && status.WaitingReason != "" {
				d.log.Info(status.WaitingReason, "application", app.ID())
			}
		}
		if err := pause.Sleep(ctx, polls.At(time.Since(start))); err != nil {
			return nil, err
		}
	}
	return nil, err
}

func (d *driver) GetApplications(ctx context.Context, request *skeinpb.ApplicationsRequest) (*skeinpb.ApplicationsResponse, error) {
	options := client.ListOptions{Name: request.GetName(), User: request.GetUser(), Queue: request.GetQueue(), WithoutHistory: true}
	for _, state := range request.GetStates() {
		options.States = append(options.States, client.State(state.String()))
	}
	if len(options.States) == 0 {
		options.States = []client.State{client.StateSubmitted, client.StateAccepted, client.StateRunning}
	}
	reports, err := d.client.List(ctx, options)
	within := func(t, begin, end int64) bool { return t >= begin && t <= cmp.Or(end, math.MaxInt64) }
	response := &skeinpb.ApplicationsResponse{}
	for _, report := range reports {
		if !slices.Contains(options.States, report.State) { // to Skein a state is YARN's alone
			continue
		}
		r := d.toReport(&report)
		if within(r.GetStartTime(), request.GetStartedBegin(), request.GetStartedEnd()) && within(r.GetFinishTime(), request.GetFinishedBegin(), request.GetFinishedEnd()) {
			response.Reports = append(response.Reports, r)
		}
	}
	return response, err
}

func (d *driver) MoveApplication(ctx context.Context, request *skeinpb.MoveRequest) (*skeinpb.Empty, error) {
	app, _, err := d.find(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	return &skeinpb.Empty{}, app.Move(ctx, request.GetQueue())
}

func (d *driver) Kill(ctx context.Context, request *skeinpb.Application) (*skeinpb.Empty, error) {
	app, _, err := d.find(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	return &skeinpb.Empty{}, app.Kill(ctx)
}

func (d *driver) toReport(r *client.Report) *skeinpb.ApplicationReport {
	used := spec.Resources{Memory: spec.MiB(r.MemoryMB), VCores: r.VCores}
	reserved := spec.Resources{Memory: spec.MiB(r.ReservedMemoryMB), VCores: r.ReservedVCores}
	report := &skeinpb.ApplicationReport{
		Id: r.ID, Name: r.Name, User: r.User, Queue: d.queueName(r.Queue), Tags: r.Tags, Host: "N/A", Port: -1, TrackingUrl: r.TrackingURL,
		State:       skeinpb.ApplicationReport_State(skeinpb.ApplicationReport_State_value[string(r.State)]),
		FinalStatus: skeinpb.FinalStatus(skeinpb.FinalStatus_value[string(r.FinalStatus)]),
		Progress:    float32(r.Progress), Diagnostics: strings.ToValidUTF8(r.Diagnostics, "\uFFFD"),
		StartTime: max(r.StartedAt.UnixMilli(), 0), FinishTime: max(r.EndedAt.UnixMilli(), 0),
		Usage: &skeinpb.Usage{
			MemorySeconds: r.MemoryMBSeconds, VcoreSeconds: r.VCoreSeconds, NumUsedContainers: int64(r.Containers),
			UsedResources: skeinspec.EncodeResources(used), ReservedResources: skeinspec.EncodeResources(reserved),
			NeededResources: skeinspec.EncodeResources(spec.Resources{Memory: used.Memory + reserved.Memory, VCores: used.VCores + reserved.VCores}),
		},
	}
	if host, port, err := net.SplitHostPort(r.MasterAddress); err == nil {
		number, _ := strconv.ParseInt(port, 10, 32) // YARN gave it as a number
		report.Host = host
		report.Port = int32(number)
	}
	return report
}
