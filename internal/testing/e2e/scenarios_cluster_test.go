//go:build cluster

package e2e

import (
	"testing"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func simpleUser(t *testing.T) *user   { return clusterUser(t, testcluster.Simple(t)) }
func kerberosUser(t *testing.T) *user { return clusterUser(t, testcluster.Kerberos(t)) }

func TestShell(t *testing.T) { shellScenarios.run(t, simpleUser) }
