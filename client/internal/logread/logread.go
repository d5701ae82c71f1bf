// Package logread reads an application's logs from wherever they are: an instance's agent, its node, YARN's
// aggregated logs, the copy that its container made, or the tails that the master saved. [Lines] and [Files] put these
// parts together:
//
//   - a chooser works out from each [Snapshot] which logs are wanted;
//   - a source gets the bytes of one log, and falls back from one place to the next;
//   - a finder locates a container's log folder for both, on its node, among the aggregated logs or among the copies;
//   - a splitter cuts bytes into lines, and frames reduces a progress bar to its last frame;
//   - a cursor feeds a splitter from a source, applies the [Filter], and reports gaps;
//   - merge puts the lines of several cursors in the order of time.
package logread

import (
	"context"
	"iter"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

// Application is the caller's access to the application whose logs are read.
type Application struct {
	Platform Platform
	// Watch yields a snapshot at every change, until the application has ended.
	Watch func(context.Context) iter.Seq2[*Snapshot, error]
	// Report asks only the ResourceManager.
	Report func(context.Context) (Report, error)
	// Notify tells the user what is left out, or what is being waited for.
	Notify func(format string, args ...any)
}

// Report is the part of YARN's report that decides where logs are.
type Report struct {
	ID, User       string
	Attempt        int
	Running, Ended bool
	// LogsSettled is set once no more logs will be aggregated.
	LogsSettled bool
	// StagingRoot is empty for the default one.
	StagingRoot string
}

// Snapshot is what is known of an application at one moment.
type Snapshot struct {
	Report
	// Foreign is set if yarnctl did not submit it. Type is YARN's name for its kind.
	Foreign bool
	Type    string

	// State is nil if there is none, or if it cannot be read. In that case Warnings say why, and Denied is set if
	// the user lacks the right, or Outage if HDFS is down.
	State    *pb.State
	Warnings []string
	Denied   bool
	Outage   error
	// Tails are the ends of the logs that the history holds, by instance.
	Tails map[string]*pb.LogTail
	// Master is nil unless the master answered.
	Master yarnctlpbconnect.MasterServiceClient
	// WaitingReason says what an application that has not started is waiting for.
	WaitingReason func() string
}

// Options say what [Lines] reads. The fields are documented at client.LogOptions.
type Options struct {
	Choice
	Filter
	Follow bool
	// CaughtUp, unless it is nil, is called once the backlog has been yielded.
	CaughtUp func()
}

// Choice selects logs.
type Choice struct {
	Target                          string
	Rank                            *int
	Failed, Master, AllFiles, Brief bool
}

// narrowed reports whether only some of the instances are wanted.
func (c Choice) narrowed() bool { return c.Target != "" || c.Rank != nil || c.Failed }

// Filter selects lines within each log.
type Filter struct {
	Tail  *int
	Since time.Time
	Grep  *regexp.Regexp
	// Before, unless it is 0, is the offset from which Tail counts back, and at which reading stops. It is not for a follower.
	Before             int64
	LastFrames, Drafts bool
}

// tooOld reports whether a line's time is known, and is before Since.
func (f Filter) tooOld(millis int64) bool {
	return millis > 0 && time.UnixMilli(millis).Before(f.Since)
}

// Label names a log. That of a plain file has File set, and its container's id as Instance.
type Label struct {
	Instance, Service string
	Rank              int
	File              string
}

// Line is a line of a log or, if Missing is set, a notice that a part of the log could not be read.
type Line struct {
	Label *Label
	// Millis is when the line was begun, in Unix time, or 0 if that is not known.
	Millis       int64
	Text         string
	Unterminated bool
	Draft        bool
	// Offset and End are the bytes of the log that it stands for.
	Offset, End int64
	// Missing says which part that is, and why.
	Missing string
}

// maxParallel is how many logs, or nodes, are asked at a time.
const maxParallel = 16

func inParallel(count int, do func(n int)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for n := range count {
		group.Go(func() error {
			do(n)
			return nil
		})
	}
	_ = group.Wait() // none fails
}
