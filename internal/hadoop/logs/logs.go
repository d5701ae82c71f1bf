// Package logs reads the logs of YARN containers: from a NodeManager while it has them (Live), and
// from the files that nodes aggregate afterwards (Archive). Everything is streamed.
//
//	catalog, err := archive.Catalog(ctx, logs.Application{ID: id, User: owner})
//	...
//	for _, node := range catalog.Nodes() {
//		files, err := catalog.Files(node) // some files may come with an error
//		...
//		content := files[0].Open(0)
//	}
package logs

import "errors"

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
