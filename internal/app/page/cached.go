package page

import (
	"context"
	"sync"
	"time"
)

const (
	// freshFor is how long a loaded value is reused at least, so that many viewers cost no more than one.
	freshFor = time.Second
	// loadTimeout is below the minute for which YARN's proxy waits.
	loadTimeout = 30 * time.Second
)

// cached is the result of the last load.
type cached[T any] struct {
	// restFactor, unless it is 0, keeps a value for that many times as long as it took to load. That bounds the share
	// of time that a large one costs.
	restFactor int

	mu      sync.Mutex
	staleAt time.Time
	value   T
	err     error
}

// get makes one call of load at a time.
func (c *cached[T]) get(ctx context.Context, load func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	if began.Before(c.staleAt) {
		return c.value, c.err
	}
	bounded, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	value, err := load(bounded)
	if ctx.Err() != nil {
		return value, ctx.Err() // not kept, since only this viewer has gone
	}
	keepFor := freshFor
	if err == nil {
		keepFor = max(keepFor, time.Duration(c.restFactor)*time.Since(began))
	}
	c.staleAt = time.Now().Add(keepFor)
	c.value = value
	c.err = err
	return value, err
}
