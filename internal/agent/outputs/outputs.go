// Package outputs saves the files that a script leaves: it matches the patterns under the spec's outputs in the
// container's folder, and uploads what they find to HDFS, S3 or, in a local run, a folder.
package outputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/agent/env"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/container/footprint"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// retryVariable, among a script's variables, sets for how many seconds a failed upload is tried again.
	retryVariable = "YARNCTL_OUTPUT_RETRY_SECONDS"
	// defaultRetry outlasts a NameNode's failover, and keeps a hopeless upload from holding a container for long.
	defaultRetry = "120"
	// checkTimeout outlasts the tries of a request that S3 throttles.
	checkTimeout = time.Minute
)

// Saver saves the outputs of one instance.
type Saver struct {
	container *bootstrap.Container
	// targets holds the instance's own folder for each path or pattern.
	targets map[string]string
	// kept is the one of those folders that is under the staging root, or "".
	kept string
	// replaces is set if an earlier instance of its rank may have left outputs, which must not pass for this one's.
	replaces bool
	// saved has the size and time of each file at its last upload. It is nil unless outputs are saved while the script runs.
	saved *sync.Map
	// variables are the script's, and say how to reach S3.
	variables env.Variables
	folder    *env.Folder
	retryFor  time.Duration
	isTask    bool
}

// NewSaver takes the order to run, and the variables that the script will have.
func NewSaver(container *bootstrap.Container, folder *env.Folder, run *pb.Run, variables env.Variables) (*Saver, error) {
	seconds, err := strconv.ParseUint(cmp.Or(variables[retryVariable], defaultRetry), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("%s must be a whole number of seconds, not %q", retryVariable, variables[retryVariable])
	}
	s := &Saver{
		container: container, targets: run.GetOutputs(), kept: run.GetKeptFolder(), replaces: run.GetAssignment().GetRestarts() > 0,
		variables: variables, folder: folder, retryFor: time.Duration(seconds) * time.Second,
	}
	if run.GetOutputsEveryMs() > 0 {
		s.saved = &sync.Map{}
	}
	return s, nil
}

// ErrUnwritable is the kind of error for a folder that failed [Saver.Check].
var ErrUnwritable = errors.New("the outputs cannot be saved")

// NeedsCheck reports whether [Saver.Check] has anything to do.
func (s *Saver) NeedsCheck() bool { return len(s.onS3()) > 0 }

func (s *Saver) onS3() []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(s.targets))), func(uri string) bool { return !store.IsS3(uri) })
}

// Check proves that the folders on S3 take objects. The client has checked those on HDFS, but on S3 its
// rights are not the container's.
func (s *Saver) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return s.withStores(func(stores *store.Stores) error {
		for _, uri := range s.onS3() {
			err := stores.CheckS3Write(ctx, uri)
			if err != nil && ctx.Err() != nil {
				err = fmt.Errorf("%s gave no answer within %s", uri, checkTimeout)
			}
			if err != nil {
				return errkind.Errorf(ErrUnwritable, "cannot write to S3: %w", err)
			}
		}
		return nil
	})
}

// Save uploads what the script has left, writes to notes where it went, and returns the keys that matched anything.
// An output that the script did not make is no failure: often only one rank writes it. Without retry, a failed
// upload is given up at once.
func (s *Saver) Save(ctx context.Context, notes io.Writer, retry bool) (matched []string, err error) {
	return s.save(ctx, notes, retry, func(stores *store.Stores, left bool) error {
		if left || s.kept == "" || !s.replaces {
			return nil
		}
		return s.makeKeptFolder(ctx, stores)
	})
}

// save uploads, and then calls finish, whose left says whether anything went to the kept folder.
func (s *Saver) save(ctx context.Context, notes io.Writer, retry bool, finish func(stores *store.Stores, left bool) error) (matched []string, err error) {
	var searchErr error
	batches := map[string]*batch{}
	for _, key := range slices.Sorted(maps.Keys(s.targets)) {
		paths, err := find(key, s.folder)
		searchErr = cmp.Or(searchErr, err)
		if len(paths) == 0 {
			fmt.Fprintf(notes, "yarnctl: the script left no %s to save\n", key)
			continue
		}
		matched = append(matched, key)
		target := s.targets[key]
		if batches[target] == nil {
			batches[target] = &batch{target: target}
		}
		batches[target].keys = append(batches[target].keys, key)
		batches[target].paths = append(batches[target].paths, paths...)
	}
	if len(matched) == 0 && (s.kept == "" || !s.replaces) {
		return nil, searchErr
	}
	err = s.withStores(func(stores *store.Stores) error {
		u := &upload{stores: stores, notes: notes, outlastsOutage: retry && s.isTask, earlier: s.saved}
		if retry {
			u.retryFor = s.retryFor
		}
		left := batches[s.kept] != nil
		if left && s.isTask {
			s.dropDraft(ctx, stores)
		}
		if err := u.run(ctx, batches); err != nil {
			return err
		}
		return finish(stores, left)
	})
	return matched, cmp.Or(err, searchErr)
}

func (s *Saver) withStores(use func(*store.Stores) error) error {
	// The upload has to fit into the smallest of containers, so give memory back before and after, and collect often.
	// A worker would only need it again for its next task.
	if !s.isTask {
		defer footprint.DropStartupPages()
		footprint.DropStartupPages()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	adoptAWSSettings(s.variables)

	if s.container.GetLocal() {
		return use(store.New(nil))
	}
	cluster, err := s.container.OpenCluster(hadoop.Options{Patience: store.StallLimit / 2})
	if err != nil {
		return err
	}
	defer cluster.Close()
	return use(store.New(cluster))
}

// adoptAWSSettings copies the script's AWS and proxy variables to this process, since the SDK reads no others.
func adoptAWSSettings(variables env.Variables) {
	for name, value := range variables {
		if strings.HasPrefix(name, "AWS_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			_ = os.Setenv(name, value) // a script cannot start with one that is malformed
		}
	}
}
