package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/files/cache"
)

// CacheEntry is what the cache on HDFS holds of one content.
type CacheEntry struct {
	// Hash is the content's BLAKE2b-256, as b2sum -l 256 prints it.
	Hash string `json:"hash"`
	// Names are the file names that it is stored under. There are none if its upload has not finished.
	Names []string `json:"names"`
	// Path is the URI of the folder that holds them.
	Path string `json:"path"`
	// Size is in bytes, before replication.
	Size     int64     `json:"size"`
	LastUsed time.Time `json:"last_used"`
	// UsedBy lists the live applications that need it.
	UsedBy []string `json:"used_by"`
}

// CacheOptions says which cache is meant.
type CacheOptions struct {
	// StagingDir is as in a spec. The default is .yarnctl in the user's HDFS home.
	StagingDir string
}

// PruneOptions says what [Client.PruneCache] removes.
type PruneOptions struct {
	CacheOptions
	// OlderThan spares what was used within this time. At 0, all that no live application needs is removed.
	OlderThan time.Duration
	// Outputs names applications that have ended, by their ids or names. Their kept outputs are removed, and nothing else is.
	Outputs []string
	// DryRun only reports what would be removed.
	DryRun bool
}

// Pruned is what [Client.PruneCache] removed.
type Pruned struct {
	Entries []CacheEntry `json:"entries"`
	// StagingDirs and Histories are the ids of the ended applications that they belonged to.
	StagingDirs []string `json:"staging_dirs"`
	Histories   []string `json:"histories"`
	// Outputs are the ids of the applications whose outputs were removed.
	Outputs []string `json:"outputs"`
}

// ListCache returns the entries of the user's cache, the last used first.
func (c *Client) ListCache(ctx context.Context, options CacheOptions) ([]CacheEntry, error) {
	y, root, err := c.openCache(ctx, options)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	contents, err := y.readCache(ctx, root)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	entries := convert(contents.folders, contents.entry)
	slices.SortStableFunc(entries, func(a, b CacheEntry) int { return b.LastUsed.Compare(a.LastUsed) })
	return entries, nil
}

// PruneCache removes old entries and histories, and what dead applications have left once their histories are saved.
// It spares every entry that a live application needs, so restarts keep working, and every one that a kept history
// needs, so reruns do. It removes outputs only if [PruneOptions.Outputs] names them. With an error it returns what it
// had removed by then.
func (c *Client) PruneCache(ctx context.Context, options PruneOptions) (pruned Pruned, err error) {
	pruned = Pruned{Entries: []CacheEntry{}, StagingDirs: []string{}, Histories: []string{}, Outputs: []string{}}
	if len(options.Outputs) > 0 {
		err = c.pruneOutputs(ctx, options, &pruned)
		return pruned, kinds.Classify(err)
	}
	if options.OlderThan < 0 {
		return pruned, errkind.Errorf(ErrInvalid, "an age cannot be negative")
	}
	y, root, err := c.openCache(ctx, options.CacheOptions)
	if err == nil {
		err = y.prune(ctx, root, options, &pruned)
	}
	return pruned, kinds.Classify(err)
}

func (c *Client) openCache(ctx context.Context, options CacheOptions) (*onYARN, staging.Root, error) {
	if c.options.Local {
		return nil, staging.Root{}, errkind.Errorf(ErrInvalid, "the cache is on HDFS, and a local run has none")
	}
	y, err := c.yarn()
	if err != nil {
		return nil, staging.Root{}, err
	}
	user, err := y.user(ctx)
	if err != nil {
		return nil, staging.Root{}, err
	}
	root, err := staging.Open(y.cluster, cmp.Or(options.StagingDir, y.stagingDir), user)
	if err != nil {
		return nil, root, errkind.Errorf(ErrInvalid, "%w; give the staging_dir of your specs", err)
	}
	return y, root, nil
}

// cacheContents is what a cache holds, and which applications need it.
type cacheContents struct {
	root    staging.Root
	folders []cache.Folder
	// alive and dead are the ids of the applications that have a staging directory.
	alive, dead []string
	// usedBy holds the ids of live applications, by the hash of each entry that they need.
	usedBy map[string][]string
}

func (y *onYARN) readCache(ctx context.Context, root staging.Root) (contents cacheContents, err error) {
	contents.root = root
	// The cache is listed before the manifests are read. A submission writes its manifest and then records its use of
	// each entry, so one whose manifest is missed here shows as a use since this listing, which stops a removal.
	contents.folders, err = root.Cache().List(ctx)
	if err != nil {
		return contents, err
	}
	contents.alive, contents.dead, err = y.sweep(ctx, root, true)
	if err != nil {
		return contents, err
	}
	contents.usedBy, err = root.NeededToRun(ctx, contents.alive)
	return contents, err
}

func (c cacheContents) entry(folder cache.Folder) CacheEntry {
	location := c.root.Location
	location.Path = folder.Path
	return CacheEntry{
		Hash: folder.Sum, Names: append([]string{}, folder.Names...), Path: location.String(),
		Size: folder.Size, LastUsed: folder.LastUsed, UsedBy: append([]string{}, c.usedBy[folder.Sum]...),
	}
}
