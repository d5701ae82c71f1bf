// Package logs reads the logs of YARN containers: from a NodeManager while it has them (Live), and
// from the files that nodes aggregate afterwards (Archive). Everything is streamed.
//
//	for file, err := range archive.Files(ctx, logs.Application{ID: id, User: owner}) {
//		if err != nil {
//			warn(err) // other nodes may still follow
//			continue
//		}
//		io.Copy(os.Stdout, file)
//	}
package logs

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// The reasons for a missing log that a caller can act on. Match them with errors.Is.
var (
	// ErrNotAggregated means that a node has not finished its upload. A lost node never does.
	ErrNotAggregated = errors.New("not aggregated yet")
	// ErrNotStarted means that the container is still being prepared.
	ErrNotStarted = errors.New("the container has not started yet")
	// ErrGone means that this source lacks the log, and waiting is unlikely to help.
	ErrGone = errors.New("not found")
	// ErrRefused means that the user may not read the log.
	ErrRefused = errors.New("access refused")
	// ErrDamaged means that an aggregated file is cut short or corrupt.
	ErrDamaged = errors.New("damaged")
)

// Log names one file of one container.
type Log struct {
	Node      string // YARN's id for the node, host:port
	Container string
	Name      string
}

// File is a log's content, from Offset to Size. Reading fails if fewer bytes than that can be had.
type File struct {
	Log
	Offset int64
	Size   int64
	io.Reader
}

// Error says which log an error of an Archive concerns. Fields are empty if it concerns a whole
// node or application.
type Error struct {
	Log
	Err error
}

func (e *Error) Error() string {
	var subject strings.Builder
	subject.WriteString("aggregated logs")
	if e.Container != "" {
		fmt.Fprintf(&subject, " (%s of %s)", e.Name, e.Container)
	}
	if e.Node != "" {
		subject.WriteString(" from " + e.Node)
	}
	return subject.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }
