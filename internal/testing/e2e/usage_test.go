package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/spec"
)

func TestValidate(t *testing.T) {
	u := newUser(t)
	filled := decode[spec.Spec](t, u.ok("validate", "--json", u.spec(sleeper), "--set", "services.sleeper.resources.memory=2 GiB"))
	if s := filled.Services["sleeper"]; s.Resources.Memory != 2048 || *s.Instances != 1 || filled.Queue != "default" {
		t.Errorf("filled in: %+v", filled)
	}
	r := u.exits(2, "validate", u.spec(sleeper+"    max_restart: 3\n    instances: -1\n"))
	contains(t, r.stderr, "spec.yaml:6:", "max_restarts", "spec.yaml:7:")
	contains(t, u.exits(2, "validate", "missing.yaml").stderr, "missing.yaml")
	contains(t, u.ok("schema"), `"max_restarts"`)
}

func TestUsage(t *testing.T) {
	u := newUser(t)
	contains(t, u.exits(2, "scale", "app", "worker").stderr, "N is missing", "yarnctl scale --help")
	contains(t, u.exits(2, "stauts").stderr, "status")
	contains(t, u.exits(2, "wait", "app", "--timeout", "soon").stderr, "--timeout")
	contains(t, u.ok("completion", "bash"), "__start_yarnctl")
	contains(t, u.ok("version"), "yarnctl ")
	contains(t, u.exits(2, "agent").stderr, "not a container")
}

func TestHelpBeginsWithRun(t *testing.T) {
	help := newUser(t).ok("--help")
	contains(t, help, "Run something:\n  run ", "See how it is going:\n  ls ")
	if strings.Index(help, "Run something:") > strings.Index(help, "See how it is going:") {
		t.Errorf("running does not come first:\n%s", help)
	}
}

func TestNoClusterIsSaidPlainly(t *testing.T) {
	u := newUser(t)
	path := u.spec(sleeper)
	u = u.with("HADOOP_CONF_DIR=" + filepath.Join(u.dir, "conf"))
	wantOneSentence(t, u.run("submit", path), filepath.Join(u.dir, "conf"), "HADOOP_CONF_DIR")

	closed := closedAddress(t)
	u.writeSite("conf/yarn-site.xml", map[string]string{"yarn.resourcemanager.address": closed.String()})
	u.writeSite("conf/core-site.xml", map[string]string{"fs.defaultFS": "hdfs://" + closed.String()})
	wantOneSentence(t, u.run("submit", path), "ResourceManager", closed.String())
	wantOneSentence(t, u.run("ls"), "ResourceManager", closed.String())
}
