//go:build cluster

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testcluster"
)

// inCheckout returns the absolute path of a file of the repository.
func inCheckout(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// runProgram runs a command that must succeed, with more variables, and returns its standard output.
func runProgram(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s\n%s", name, args, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// toolsPython returns the interpreter that has python/requirements-dev.txt.
func toolsPython(t *testing.T) string {
	t.Helper()
	return runProgram(t, "", nil, inCheckout(t, "scripts/python-tools")) + "/python"
}

// pythonEnv gives Python the cluster, the package and the binary under test.
func pythonEnv(t *testing.T, c *testcluster.Cluster) []string {
	t.Helper()
	return append(c.Env(testcluster.User), "YARNCTL_BINARY="+binary, "PYTHONPATH="+inCheckout(t, "python/tests/guard")+":"+inCheckout(t, "python"))
}

func TestPythonPackage(t *testing.T) {
	runProgram(t, inCheckout(t, "."), pythonEnv(t, testcluster.Simple(t)), toolsPython(t), "-m", "pytest")
}

func TestPythonPackageUnderKerberos(t *testing.T) {
	runProgram(t, inCheckout(t, "."), pythonEnv(t, testcluster.Kerberos(t)), toolsPython(t), "-m", "pytest", "-k", "coordinate or adapt")
}
