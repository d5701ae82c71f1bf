package client

import (
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// State is an application's state, as YARN spells it.
type State string

// The states of an application. One that ended by its master's decision is Finished, whatever its [FinalStatus].
const (
	StateNew       State = "NEW"
	StateNewSaving State = "NEW_SAVING"
	StateSubmitted State = "SUBMITTED"
	StateAccepted  State = "ACCEPTED"
	StateRunning   State = "RUNNING"
	StateFinished  State = "FINISHED"
	StateFailed    State = "FAILED"
	StateKilled    State = "KILLED"
	// StateSucceeded is only for [ListOptions]. No report has it.
	StateSucceeded State = "SUCCEEDED"
)

// Ended reports whether the state is final.
func (s State) Ended() bool {
	return s == StateFinished || s == StateFailed || s == StateKilled || s == StateSucceeded
}

// FinalStatus is how an application ended.
type FinalStatus string

// The final statuses. It is Undefined until the application has ended.
const (
	Undefined FinalStatus = "UNDEFINED"
	Succeeded FinalStatus = "SUCCEEDED"
	Failed    FinalStatus = "FAILED"
	Killed    FinalStatus = "KILLED"
)

// proto returns UNDEFINED for any text that is not a final status.
func (s FinalStatus) proto() pb.FinalStatus {
	return pb.FinalStatus(pb.FinalStatus_value["FINAL_STATUS_"+string(s)])
}

// Report is what the ResourceManager knows of an application.
type Report struct {
	ID          string      `json:"id"`
	Name        string      `json:"name"`
	Type        string      `json:"type"`
	User        string      `json:"user"`
	Queue       string      `json:"queue"`
	Tags        []string    `json:"tags"`
	State       State       `json:"state"`
	FinalStatus FinalStatus `json:"final_status"`
	Attempt     int         `json:"attempt"`
	// Progress is from 0 to 1.
	Progress    float64   `json:"progress"`
	Diagnostics string    `json:"diagnostics"`
	StartedAt   time.Time `json:"started_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// Containers, MemoryMB and VCores are what it holds now, its master included.
	Containers int   `json:"containers"`
	MemoryMB   int64 `json:"memory_mb"`
	VCores     int   `json:"vcores"`
	// ReservedMemoryMB and ReservedVCores are set aside on nodes for containers that do not fit there yet.
	ReservedMemoryMB int64 `json:"reserved_memory_mb"`
	ReservedVCores   int   `json:"reserved_vcores"`
	// MemoryMBSeconds and VCoreSeconds add up what it has held so far.
	MemoryMBSeconds int64 `json:"memory_mb_seconds"`
	VCoreSeconds    int64 `json:"vcore_seconds"`
	// MasterAddress is the host:port of its master while one is registered, and TrackingURL is YARN's link to its page.
	MasterAddress string `json:"master_address"`
	TrackingURL   string `json:"tracking_url"`
}

// Status is a [Report] with what the application's master knows, or knew.
type Status struct {
	Report
	// WaitingReason says what is being waited for, and for how long. It is empty if nothing is.
	WaitingReason string `json:"waiting_reason"`
	// Verdict is nil unless the application failed or was killed.
	Verdict  *Verdict                 `json:"verdict"`
	Services map[string]ServiceStatus `json:"services"`
	// TokensEndAt is as in [Plan].
	TokensEndAt time.Time `json:"tokens_end_at,omitzero"`
	Warnings    []string  `json:"warnings"`
	// Outputs are the URIs of the folders that outputs have been saved to.
	Outputs []string `json:"outputs"`
	// Version is that of the spec in force. The submitted one is 1, and each update has the next.
	Version int `json:"version"`
	// Update is the latest update or restart, or nil.
	Update *UpdateStatus `json:"update"`
}

// UpdateStatus is how an update or a restart stands.
type UpdateStatus struct {
	Version int `json:"version"`
	// Phase is ROLLING, ROLLING_BACK, DONE, ROLLED_BACK, or ABANDONED if the application ended first.
	Phase   string `json:"phase"`
	Restart bool   `json:"restart"`
	// Verdict says why it is rolled back, if it is.
	Verdict *Verdict `json:"verdict"`
}

// TaskCounts counts a service's tasks.
type TaskCounts struct {
	Total     int `json:"total"`
	Succeeded int `json:"succeeded"`
	// Failed counts those with no retries left.
	Failed  int `json:"failed"`
	Running int `json:"running"`
	// SecondsLeft is an estimate from the pace so far, or 0 if there is none.
	SecondsLeft float64 `json:"seconds_left"`
}

// ServiceStatus counts a service's instances.
type ServiceStatus struct {
	Wanted  int `json:"wanted"`
	Running int `json:"running"`
	Pending int `json:"pending"`
	// Failures counts those that were charged to MaxRestarts.
	Failures    int `json:"failures"`
	MaxRestarts int `json:"max_restarts"`
	// Tasks is nil unless it has tasks.
	Tasks *TaskCounts `json:"tasks,omitzero"`
	// Stage is WAITING or SKIPPED for a service that is after others, and DONE_EARLIER for one that a rerun need not run.
	// Otherwise it is empty. Reason says what it waits for, or why it does not run.
	Stage  string `json:"stage,omitzero"`
	Reason string `json:"reason,omitzero"`
	// GrownMemory is the most that a retry was given after a memory kill, and so what to ask for next time, or 0.
	GrownMemory spec.MiB `json:"grown_memory,omitzero"`
}

// Cause is the kind of a [Verdict]. Later releases may add more.
type Cause string

// The causes of a verdict.
const (
	CauseExit          Cause = "exit"
	CauseMemory        Cause = "memory"
	CauseLocalization  Cause = "localization"
	CauseLaunch        Cause = "launch"
	CauseNotReady      Cause = "not_ready"
	CauseHung          Cause = "hung"
	CauseDisk          Cause = "disk"
	CauseNode          Cause = "node"
	CauseTimeout       Cause = "timeout"
	CauseUnschedulable Cause = "unschedulable"
	CauseMaster        Cause = "master"
	CauseKilled        Cause = "killed"
	// CauseUnknown stands in while the history cannot be read. The message still has the verdict's words.
	CauseUnknown Cause = "unknown"
)

// Verdict says why an application did not succeed. Fields that do not apply are empty.
type Verdict struct {
	Cause    Cause  `json:"cause"`
	Service  string `json:"service"`
	Instance string `json:"instance"`
	Node     string `json:"node"`
	ExitCode *int   `json:"exit_code"`
	Message  string `json:"message"`
	Hint     string `json:"hint"`
	// Task is the one whose failure the message quotes.
	Task *int `json:"task,omitzero"`
}

// InstanceState is an instance's state.
type InstanceState string

// The states of an instance, in the order in which it passes through them.
const (
	// InstanceWaiting: for a service that it depends on, or for its restart delay.
	InstanceWaiting InstanceState = "WAITING"
	// InstanceRequested: YARN has been asked for its container.
	InstanceRequested InstanceState = "REQUESTED"
	// InstanceLocalizing: its node is fetching its files.
	InstanceLocalizing InstanceState = "LOCALIZING"
	// InstanceRunning: its script has started.
	InstanceRunning   InstanceState = "RUNNING"
	InstanceSucceeded InstanceState = "SUCCEEDED"
	InstanceFailed    InstanceState = "FAILED"
	// InstanceKilled: it was stopped on purpose.
	InstanceKilled InstanceState = "KILLED"
)

// Instance is one launch of a service's script.
type Instance struct {
	ID      string        `json:"id"`
	Service string        `json:"service"`
	Rank    int           `json:"rank"`
	State   InstanceState `json:"state"`
	// Node is YARN's name for the node, host:port.
	Node        string `json:"node"`
	ContainerID string `json:"container_id"`
	// Address and Ports are where it can be reached, once its agent has chosen them.
	Address string         `json:"address"`
	Ports   map[string]int `json:"ports"`
	// Ready is set while it runs and has passed its ready probe, if it has one.
	Ready bool `json:"ready"`
	// ExitCode is the script's or, if negative, YARN's reason for ending the container.
	ExitCode *int `json:"exit_code"`
	// Message says why it is waiting, stopping or over.
	Message string `json:"message"`
	// Charged is set for a failure that counted against max_restarts.
	Charged bool `json:"charged"`
	// Restarts counts the instances that held its rank before it.
	Restarts int `json:"restarts"`
	// Version is that of the spec that it runs, as in [Status].
	Version int `json:"version"`
	// Task is the index of the task that it is running.
	Task      *int      `json:"task,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}
