package agent

import (
	"sync"
	"time"
)

// longestDrain bounds how long a stop waits for forwarded connections to end, since a client may keep an idle one open.
const longestDrain = 5 * time.Second

// connections counts the forwarded connections that a script is serving. The zero value has none.
type connections struct {
	mu   sync.Mutex
	open int
	// drained is nil until no more are taken.
	drained chan struct{}
}

// enter reports whether the script still takes connections.
func (c *connections) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drained == nil {
		c.open++
	}
	return c.drained == nil
}

func (c *connections) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open--
	if c.open == 0 && c.drained != nil {
		close(c.drained)
	}
}

// close takes no more, and returns a channel that is closed when none is left.
func (c *connections) close() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drained == nil {
		c.drained = make(chan struct{})
		if c.open == 0 {
			close(c.drained)
		}
	}
	return c.drained
}
