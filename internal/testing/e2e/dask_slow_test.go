//go:build cluster && slow

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func TestDaskOnTwoNodes(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2})
	t.Run("no arguments and a group", func(t *testing.T) {
		// The environment that is sent must bring the guard along.
		dir := t.TempDir()
		runProgram(t, dir, nil, "cp", "-a", strings.TrimSuffix(toolsPython(t), "/bin/python"), "venv")
		packages, _ := filepath.Glob(dir + "/venv/lib/python*/site-packages")
		runProgram(t, dir, nil, "cp", inCheckout(t, "python/tests/guard/sitecustomize.py"), packages[0])
		runProgram(t, dir, nil, "cp", "-r", inCheckout(t, "examples/dask"), "project")
		printed := runProgram(t, dir+"/project", pythonEnv(t, c), dir+"/venv/bin/python", "groups.py")
		contains(t, printed, "9592 primes below 100000\n")
		for limit, count := range map[int]int{1e5: 9592, 1e6: 78498, 1e7: 664579, 1e8: 5761455} {
			contains(t, printed, fmt.Sprintf("%d primes below %d, counted on dask.worker.big_0", count, limit))
		}
	})
	t.Run("YARN takes workers away", func(t *testing.T) {
		env := append(pythonEnv(t, c), "TEST_CLUSTER="+c.Dir(), "TEST_EXCLUDE_FILE="+c.ExcludeFile())
		runProgram(t, inCheckout(t, "."), env, toolsPython(t), "-m", "pytest", "python/tests/dask_on_two_nodes.py")
	})
}
