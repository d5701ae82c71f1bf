package logs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// Archive reads aggregated logs. It keeps no state, and is safe for concurrent use.
type Archive struct {
	cfg   *conf.Config
	mount func(root conf.Location) (FileSystem, error)
}

// NewArchive returns an Archive that gets from mount the file system of a root folder.
func NewArchive(cfg *conf.Config, mount func(root conf.Location) (FileSystem, error)) *Archive {
	return &Archive{cfg: cfg, mount: mount}
}

// Application names any YARN application.
type Application struct {
	ID   string
	User string // the owner's short name
}

// Request asks for a log from an offset.
type Request struct {
	Log
	Offset int64
}

// Unindexed is the name under which Files gives the bytes of an indexed file that has lost its
// index. Such a File has no Container, and its Size is -1.
const Unindexed = "(unindexed)"

// Files yields every file of every container, node by node. A File can be read until the next is
// yielded. A file that was uploaded in several rolling cycles comes once for each.
//
// Errors are *Error values, and do not end the sequence. A node that has not begun its upload leaves
// no trace: the ResourceManager's log aggregation status tells whether all are done.
func (a *Archive) Files(ctx context.Context, app Application) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		f, err := a.locate(ctx, app)
		if err == nil && len(f.nodes) == 0 {
			err = fmt.Errorf("%w; nodes upload them when the application ends", ErrNotAggregated)
		}
		if err != nil {
			yield(nil, &Error{Err: err})
			return
		}
		for _, node := range slices.Sorted(maps.Keys(f.nodes)) {
			for file, err := range f.read(ctx, app.ID, node) {
				if err != nil {
					err = &Error{Log: Log{Node: node}, Err: err}
				}
				if !yield(file, err) || (err != nil && ctx.Err() != nil) {
					return
				}
			}
		}
	}
}

// Read answers many requests, for distinct logs, with one pass over the uploads of the nodes that they
// name. It yields in the order of storage, and a File can be read until the next is yielded.
//
// Each request gets a File, which is empty if the log ends before the offset, or an *Error that holds
// its Log. A log that was uploaded in several rolling cycles comes in consecutive pieces, and an
// *Error follows them if some upload could not be read.
func (a *Archive) Read(ctx context.Context, app Application, requests []Request) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		f, err := a.locate(ctx, app)
		byNode := map[string][]Request{}
		for _, request := range requests {
			byNode[request.Node] = append(byNode[request.Node], request)
			if err != nil && !yield(nil, &Error{Log: request.Log, Err: err}) {
				return
			}
		}
		if err != nil {
			return
		}
		for _, node := range slices.Sorted(maps.Keys(byNode)) {
			if !a.readNode(ctx, f, app.ID, byNode[node], yield) {
				return
			}
		}
	}
}

// cursor is the progress of one request.
type cursor struct {
	next  int64 // the first byte still wanted
	base  int64 // where the next upload's copy starts
	found bool
	err   error
}

// readNode answers one node's requests, and reports whether the caller wants more.
func (a *Archive) readNode(ctx context.Context, f *folder, appID string, requests []Request, yield func(*File, error) bool) bool {
	node := requests[0].Node
	u := cmp.Or(f.nodes[node], &uploads{writing: true})
	cursors := map[Log]*cursor{}
	for _, request := range requests {
		cursors[request.Log] = &cursor{next: request.Offset}
	}
	// A node that deletes what it has uploaded sends only new bytes next time; else the whole file again.
	incremental := a.cfg.Bool("yarn.log-aggregation.enable-local-cleanup")
	var failure error
	unanswered := len(cursors)
	for file, err := range f.read(ctx, appID, node) {
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		c := cursors[file.Log]
		if c == nil {
			continue
		}
		if !c.found {
			unanswered--
		}
		if c.advance(file, incremental) && !yield(file, nil) {
			return false
		}
		if unanswered == 0 && !u.rolling {
			break
		}
	}
	for _, request := range requests {
		if err := cursors[request.Log].outcome(u, failure); err != nil && !yield(nil, &Error{Log: request.Log, Err: err}) {
			return false
		}
	}
	return true
}

// advance cuts a copy of the log down to the bytes still wanted, and reports whether to yield it.
func (c *cursor) advance(file *File, incremental bool) bool {
	skip := min(max(c.next-c.base, 0), file.Size)
	if _, err := io.CopyN(io.Discard, file, skip); err != nil {
		c.err = err
		return false
	}
	file.Offset, file.Size = c.base+skip, c.base+file.Size
	if incremental {
		c.base = file.Size
	}
	wanted := !c.found || file.Offset < file.Size
	c.next, c.found = max(c.next, file.Size), true
	return wanted
}

// outcome returns what is wrong with a request once all of a node's uploads are read.
func (c *cursor) outcome(u *uploads, failure error) error {
	switch {
	case c.err != nil:
		return c.err
	case failure != nil && (!c.found || u.rolling):
		return failure
	case c.found:
		return nil
	case u.writing || u.rolling:
		return ErrNotAggregated
	}
	return fmt.Errorf("%w: the node's upload does not hold it", ErrGone)
}
