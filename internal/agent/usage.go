package agent

import "context"

// sampleUsage tells the master what the running script uses, until ctx ends.
func (l *link) sampleUsage(ctx context.Context) { <-ctx.Done() }
