package client

import (
	"context"
	"io"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

// Event is a step in the life of an instance or, if Instance is empty, of the application.
type Event struct {
	Time time.Time `json:"time"`
	// Kind is requested, granted, localized, started, ready or ended for an instance, and submitted,
	// master_started, update_started, update_ended or finished for the application. Later releases may add more.
	Kind        string `json:"event"`
	Instance    string `json:"instance"`
	Service     string `json:"service"`
	Rank        *int   `json:"rank"`
	Node        string `json:"node"`
	ContainerID string `json:"container_id"`
	// State is how it ended or finished: SUCCEEDED, FAILED or KILLED.
	State string `json:"state"`
	// Cause is a [Cause], or for an instance also "lost", or "stopped" if it was ended on purpose.
	Cause    string `json:"cause"`
	ExitCode *int   `json:"exit_code"`
	Message  string `json:"message"`
}

// Sample is what an instance used during the Seconds that end at Time.
type Sample struct {
	Time     time.Time `json:"time"`
	Instance string    `json:"instance"`
	Service  string    `json:"service"`
	Rank     int       `json:"rank"`
	Seconds  float64   `json:"seconds"`
	// MemoryBytes is the most resident memory that was seen, counted as YARN counts it.
	MemoryBytes int64   `json:"memory_bytes"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	// Cores is CPUSeconds over Seconds.
	Cores float64 `json:"cores"`
	// AskedMemoryBytes and AskedVCores are the resources that the instance asked for.
	AskedMemoryBytes int64 `json:"asked_memory_bytes"`
	AskedVCores      int   `json:"asked_vcores"`
}

// UsageSummary sums up the samples of an instance or, if Instance is empty, of a service.
type UsageSummary struct {
	Service  string `json:"service"`
	Instance string `json:"instance,omitzero"`
	// Seconds and CPUSeconds are totals. The rest is for one instance.
	Seconds          float64 `json:"seconds"`
	CPUSeconds       float64 `json:"cpu_seconds"`
	MeanCores        float64 `json:"mean_cores"`
	PeakCores        float64 `json:"peak_cores"`
	PeakMemoryBytes  int64   `json:"peak_memory_bytes"`
	AskedMemoryBytes int64   `json:"asked_memory_bytes"`
	AskedVCores      int     `json:"asked_vcores"`
	// Advice compares what a service asked for with what it used.
	Advice string `json:"advice,omitzero"`
}

// Events is an application's events, in order of time.
type Events []Event

// Usage is an application's samples, in order of time.
type Usage []Sample

// Events returns all that has happened so far, to instances that are no longer listed too. It needs no master.
func (a *Application) Events(ctx context.Context) (Events, error) {
	rows, err := readHistory(ctx, a, a.observe, history.Events())
	return convert(rows, func(e history.Event) Event { return Event(e) }), kinds.Classify(err)
}

// Usage returns each instance's memory and CPU over time. The samples of a long run are thinned, which keeps their
// peaks and totals. It needs no master.
func (a *Application) Usage(ctx context.Context) (Usage, error) {
	rows, err := readHistory(ctx, a, a.observeUsage, history.Usage())
	return convert(rows, func(s history.Sample) Sample { return Sample(s) }), kinds.Classify(err)
}

func readHistory[R any](ctx context.Context, a *Application, observe func(context.Context) (*observation, error), table history.Table[R]) ([]R, error) {
	o, err := observe(ctx)
	if err != nil {
		return nil, err
	}
	state, err := o.knownState()
	if err != nil {
		return nil, err
	}
	a.notifyWarnings(o)
	if o.api != nil && listsEveryInstance(state) {
		return table.Of(state), nil
	}
	var rows []R
	err = a.withDir(ctx, o.report, func(dir appdir.Dir) (err error) {
		rows, err = table.Read(ctx, dir, state)
		return err
	})
	return rows, err
}

// listsEveryInstance reports whether the master has forgotten none. Until it does, it saves no table.
func listsEveryInstance(state *pb.State) bool {
	var created int64
	for _, service := range state.GetServices() {
		created += service.GetNextNumber()
	}
	return created == int64(len(state.GetInstances()))
}

// knownState returns the state, or an error that says why there is none. Before the first master has started, the
// state has only what YARN's report gives.
func (o *observation) knownState() (*pb.State, error) {
	switch {
	case o.Type != applicationType:
		return nil, errkind.Errorf(ErrInvalid, "%s is a %s application, of which yarnctl keeps no history", o.ID, o.Type)
	case o.state != nil:
		return o.state, nil
	case o.stateErr != nil:
		return nil, o.missingState()
	case len(o.warnings) > 0:
		return nil, errkind.Errorf(ErrDenied, "the history of %s cannot be read: %s", o.ID, o.warnings[0])
	case o.State.Ended():
		return nil, errkind.Errorf(ErrNotFound, "the history of %s has been removed; yarnctl status shows what YARN remembers", o.ID)
	}
	return &pb.State{Application: o.application()}, nil
}

// observeUsage is observe with the samples in the state. A state from the journal has them already.
func (a *Application) observeUsage(ctx context.Context) (*observation, error) {
	o, err := a.observe(ctx)
	if err != nil || o.api == nil {
		return o, err
	}
	if conn := a.connection(); conn != nil {
		bounded, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		if response, err := yarnctlpbconnect.NewHistoryServiceClient(conn.Client).GetUsage(bounded, &pb.GetUsageRequest{}); err == nil {
			o.state.Usage = response.GetUsage()
			return o, nil
		}
	}
	return o, a.readStored(ctx, o) // the master has gone since
}

func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for n, value := range from {
		to[n] = each(value)
	}
	return to
}

func (e Events) rows() []history.Event {
	return convert(e, func(e Event) history.Event { return history.Event(e) })
}

func (u Usage) rows() []history.Sample {
	return convert(u, func(s Sample) history.Sample { return history.Sample(s) })
}

// WriteArrow writes the events in Arrow's IPC file format. Empty text is null there.
func (e Events) WriteArrow(w io.Writer) error { return history.Events().WriteArrow(w, e.rows()) }

// WriteCSV writes a header and the events. Text that a spreadsheet would take for a formula gets a leading quote.
func (e Events) WriteCSV(w io.Writer) error { return history.Events().WriteCSV(w, e.rows()) }

// WriteArrow is as for [Events].
func (u Usage) WriteArrow(w io.Writer) error { return history.Usage().WriteArrow(w, u.rows()) }

// WriteCSV is as for [Events].
func (u Usage) WriteCSV(w io.Writer) error { return history.Usage().WriteCSV(w, u.rows()) }

// ByInstance sums up each instance.
func (u Usage) ByInstance() []UsageSummary { return convert(history.ByInstance(u.rows()), toSummary) }

// ByService sums up each service, with advice on its resources.
func (u Usage) ByService() []UsageSummary { return convert(history.ByService(u.rows()), toSummary) }

func toSummary(s history.Summary) UsageSummary { return UsageSummary(s) }
