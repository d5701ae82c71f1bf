package am

import (
	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/am/internal/loop"
)

// registerSkein adds Skein's AppMaster service to the master's port.
func (a *attempt) registerSkein(*connect.Server, *loop.Loop) {}
