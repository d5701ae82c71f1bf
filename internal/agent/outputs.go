package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/bootstrap"
	"github.com/yarnctl/yarnctl/internal/footprint"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/store"
)

// saveOutputs uploads what an instance has left, and tells notes where it went. An output that the script did
// not make is no failure: often only one rank writes it.
func saveOutputs(ctx context.Context, container *bootstrap.Container, outputs map[string]string, env []string, notes io.Writer) error {
	// The upload has to fit into the smallest of containers.
	defer footprint.DropStartupPages()
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	footprint.DropStartupPages()
	adoptAWSSettings(env)

	var cluster *hadoop.Cluster
	if !container.GetLocal() {
		var err error
		if cluster, err = container.OpenCluster(hadoop.Options{Patience: store.StallLimit / 2}); err != nil {
			return err
		}
		defer cluster.Close()
	}
	stores := store.New(cluster)
	var first error
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintf(notes, "yarnctl: the script left no %s to save\n", name)
		} else if err := saveOutput(ctx, stores, name, outputs[name], notes); err != nil {
			first = cmp.Or(first, fmt.Errorf("%s: %w", name, err))
		}
	}
	return first
}

func saveOutput(ctx context.Context, stores *store.Stores, name, uri string, notes io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(store.StallLimit, func() { cancel(fmt.Errorf("the upload stood still for %s", store.StallLimit)) })
	defer stall.Stop()
	to, err := stores.Find(ctx, uri)
	if err != nil {
		return err
	}
	err = store.Copy(ctx, store.Local(name), to, store.CopyOptions{
		Parallel: 2,
		Progress: func(store.Place, int64, int64) { stall.Reset(store.StallLimit) },
		Skipped: func(p store.Place) {
			fmt.Fprintf(notes, "yarnctl: left out %s, which is neither a file nor a folder\n", p)
		},
	})
	if err == nil {
		fmt.Fprintf(notes, "yarnctl: saved %s to %s\n", name, to)
	}
	return err
}

// adoptAWSSettings takes over the script's way to S3, which the SDK reads from this process's variables alone.
func adoptAWSSettings(env []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			_ = os.Setenv(name, value) // the script was started with it, so it is well formed
		}
	}
}
