package am

import (
	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/am/internal/skein"
)

// registerSkein adds Skein's AppMaster service to the master's port.
func (a *attempt) registerSkein(services *connect.Server, l *loop.Loop) {
	skein.Register(services, skein.Config{
		Loop: l, Store: a.store, Spec: a.spec, Manifest: a.manifest, Dir: a.dir, Root: a.container.GetRoot(),
		Pages: a.pageAddresses, Log: a.log.Logger,
	})
}
