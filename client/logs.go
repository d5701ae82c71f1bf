package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/logread"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
)

// LogOptions selects logs. The zero value is every instance's log as far as it has been written.
type LogOptions struct {
	// Target is a service or an instance. In an application that yarnctl did not submit, it is a container.
	Target string
	// Rank selects the instances that have held that rank.
	Rank *int
	// Task selects the tries of that task instead of instances. Target is then its service, unless only one has tasks.
	Task *int
	// Brief leaves out the services that have more than 20 tasks.
	Brief bool
	// Failed selects the instances that have failed.
	Failed bool
	// Master selects the application master's own log instead.
	Master bool
	// AllFiles adds the other files in the containers' log folders, such as YARN's launch script.
	AllFiles bool

	// Follow carries on, through restarts, scaling and a new master, until the application or the targeted
	// instance has ended.
	Follow bool
	// Tail starts each log that many lines before its present end.
	Tail *int
	// Since leaves out the lines that were written before it.
	Since time.Time
	// Grep is a regular expression that a line must match. It applies after Tail.
	Grep string

	// LastFrames reduces a line that redraws itself after a carriage return, as a progress bar does, to its last frame.
	LastFrames bool
	// Drafts has a follower also yield each line while it is being written, with [LogLine.Draft] set. It implies
	// LastFrames, and does nothing together with Grep.
	Drafts bool
}

// LogLine is a line of an instance's standard output or error, or of some other file of a container.
type LogLine struct {
	// Instance is the container's id if File is set.
	Instance string `json:"instance"`
	Service  string `json:"service"`
	Rank     int    `json:"rank"`
	// File is empty for an instance's own log, and for the master's.
	File string `json:"file,omitzero"`
	// Time is when the line was begun, by the master's clock. It is zero if that was not recorded.
	Time time.Time `json:"time,omitzero"`
	// Text is the line without its newline. It need not be UTF-8.
	Text string `json:"text"`
	// Unterminated is set if no newline followed: at the end of a log, or in a line of more than 64 KiB.
	Unterminated bool `json:"unterminated,omitzero"`
	// Draft is set if the line is still being written. The next line of the same log takes its place.
	Draft bool `json:"-"`
}

// Logs yields each line once. What has been written so far comes in the order of time, and with
// [LogOptions.Follow] the rest as it arrives. Lines come from the instance's agent, or else from its node, from
// YARN's aggregation (waiting for that if need be), or from the end of the log that the master saved. The logs
// of an application that yarnctl did not submit have no times, and come file by file.
//
// A [*MissingLogError] does not end the sequence; any other error does.
func (a *Application) Logs(ctx context.Context, options LogOptions) iter.Seq2[LogLine, error] {
	return func(yield func(LogLine, error) bool) {
		parsed, err := options.parse()
		if err != nil {
			yield(LogLine{}, errkind.Mark(ErrInvalid, err))
			return
		}
		read := logread.Lines
		if options.Task != nil {
			read = a.taskLogReader(*options.Task)
		}
		err = read(ctx, a.logAccess(), parsed, func(line *logread.Line) bool {
			converted := LogLine{
				Instance: line.Label.Instance, Service: line.Label.Service, Rank: line.Label.Rank, File: line.Label.File,
				Time: toTime(line.Millis), Text: line.Text, Unterminated: line.Unterminated, Draft: line.Draft,
			}
			if line.Missing != "" {
				return yield(converted, &MissingLogError{Instance: converted.Instance, File: converted.File, Reason: line.Missing})
			}
			return yield(converted, nil)
		})
		if err != nil {
			yield(LogLine{}, kinds.Classify(err))
		}
	}
}

func (o LogOptions) parse() (parsed logread.Options, err error) {
	parsed = logread.Options{
		Choice: logread.Choice{Target: o.Target, Rank: o.Rank, Failed: o.Failed, Master: o.Master, AllFiles: o.AllFiles, Brief: o.Brief},
		Filter: logread.Filter{Tail: o.Tail, Since: o.Since, LastFrames: o.LastFrames || o.Drafts, Drafts: o.Drafts},
		Follow: o.Follow,
	}
	switch {
	case o.Master && (o.Target != "" || o.Rank != nil || o.Failed):
		err = errors.New("the master's log belongs to no service, instance or rank")
	case o.Task != nil && (o.Rank != nil || o.Failed || o.Master || o.AllFiles):
		err = errors.New("a task's log is chosen by its service and index alone")
	case o.Tail != nil && *o.Tail < 0:
		err = fmt.Errorf("a tail cannot have %d lines", *o.Tail)
	case o.Rank != nil && *o.Rank < 0:
		err = fmt.Errorf("there is no rank %d; ranks count from 0", *o.Rank)
	case o.Grep != "":
		parsed.Grep, err = regexp.Compile(o.Grep)
	}
	return parsed, err
}

// LogFile is one file in a container's log folder.
type LogFile struct {
	Container, Node, Name string
	// Size is -1 if it is not known. Reading fails with a [*MissingLogError] if less than that can be had.
	Size int64
	io.Reader
}

// LogFiles yields every log file of every container, YARN's launch files included, by container and then by name.
// A file can be read until the next is yielded. Sources and errors are as for [Application.Logs].
func (a *Application) LogFiles(ctx context.Context) iter.Seq2[LogFile, error] {
	return func(yield func(LogFile, error) bool) {
		o, err := a.observe(ctx)
		if err == nil {
			err = logread.Files(ctx, a.logAccess(), o.logSnapshot(), func(file logread.File) bool { return yield(toLogFile(ctx, file)) })
		}
		if err != nil {
			yield(LogFile{}, kinds.Classify(err))
		}
	}
}

func toLogFile(ctx context.Context, f logread.File) (LogFile, error) {
	file := LogFile{Container: f.Container, Node: f.Node, Name: f.Name, Size: f.Size}
	if f.Missing != "" {
		return file, &MissingLogError{Instance: f.Container, Reason: f.Missing}
	}
	file.Reader = logFileReader{ctx, f}
	return file, nil
}

// logFileReader turns a failed read into a [*MissingLogError].
type logFileReader struct {
	ctx  context.Context
	file logread.File
}

func (r logFileReader) Read(p []byte) (int, error) {
	n, err := r.file.Content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or[error](r.ctx.Err(), &MissingLogError{Instance: r.file.Container, File: r.file.Name, Reason: err.Error()})
	}
	return n, err
}
