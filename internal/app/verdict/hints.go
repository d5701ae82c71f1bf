package verdict

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// outputHints are tried in order, each on the whole excerpt from its last line up, and the first match wins.
// In a hint, $1 is the pattern's group, and the %s of "Raise %s" is the path of the service's memory field.
var outputHints = []struct {
	pattern func() *regexp.Regexp
	hint    string
}{
	{
		lazyRegexp(`(\S*bin/activate): No such file`),
		"$1 does not exist. The folder takes its name from the key under files, and the archive must hold bin/ at its top.",
	},
	{
		lazyRegexp(`This virtualenv needs Python at|/bin/python[\d.]*: No such file`),
		"The environment's interpreter is missing on the node. Give the environment's folder as python in the spec, which sends the interpreter along.",
	},
	{
		lazyRegexp(`exec: (python[\d.]*): not found`),
		"The interpreter is missing: there is no $1 on the script's PATH. Activate an environment that has it before you submit, or try python3.",
	},
	{
		lazyRegexp(`No module named '?([\w.]+)`),
		"Python cannot find the module $1. Install it in the environment and pack that again, and check that the script activates it.",
	},
	{
		lazyRegexp("version [`']((?:GLIBC|GLIBCXX|CXXABI)_[\\d.]+)' not found"),
		"The program needs $1, and the node's system libraries are older. Build the environment on the same Linux as the nodes, or an older one.",
	},
	{
		lazyRegexp(`(?i)exec format error|cannot execute binary file|wrong ELF class|invalid ELF header`),
		"The program was built for another CPU or system than the node's. Build the environment on Linux with the nodes' CPU type (x86-64 or Arm).",
	},
	{
		lazyRegexp(`cannot execute: required file not found|bad interpreter`),
		"The program's interpreter or C library is not on the node. Pack the environment with its own Python, on the same Linux as the nodes.",
	},
	{
		lazyRegexp(`([\w.+-]+): cannot open shared object file`),
		"The library $1 is not on the node. Add it to the environment, or install it on every node.",
	},
	{
		lazyRegexp(`exec: (\S+): not found`),
		"The node has no $1 on the script's PATH. Install it in the environment, or write ./$1 for a file of the project.",
	},
	{
		lazyRegexp(`(\S+): command not found`),
		"The node has no $1 on the script's PATH. Ship it under files and activate its environment, or give its full path.",
	},
	{
		lazyRegexp(`No such file or directory`),
		"A script starts in an empty folder on another machine. List what it needs under files.",
	},
	{
		lazyRegexp(`CUDA out of memory`),
		"The GPU ran out of memory. Use smaller batches or a smaller model.",
	},
	{
		lazyRegexp(`MemoryError|Cannot allocate memory|std::bad_alloc`),
		"The program ran out of memory. Raise %s, or process less at a time.",
	},
	{
		lazyRegexp(`No space left on device`),
		"A disk of the node is full. Write less to the container's folder, or ask the cluster's administrator.",
	},
	{
		lazyRegexp(`Address already in use`),
		"Several containers can share a node, so a fixed port may be taken. Bind port 0 and publish the one you get.",
	},
	{
		lazyRegexp(`(?i)cannot assign requested address`),
		"Most likely it tried to listen on an address that its node does not have, such as another host's. " +
			"Have each instance bind its own, $$YARNCTL_ADDRESS, with a port reserved under ports.",
	},
}

// forProjects rewords the advice that does not suit a spec with a workdir or a python.
func (s Subject) forProjects(hint string) string {
	if s.HasPython {
		hint = strings.NewReplacer(
			"Install it in the environment and pack that again, and check that the script activates it.",
			"Install it in your environment, and have that active when you submit. If it is your own, check that git does not ignore it.",
			"The environment's interpreter is missing on the node. Give the environment's folder as python in the spec, which sends the interpreter along.",
			"That interpreter is missing, since an environment is elsewhere on the node. It is on the PATH, so write just python.",
			"Ship it under files and activate its environment,", "Install it in the environment,",
		).Replace(hint)
	}
	if s.HasWorkdir {
		hint = strings.Replace(hint, "A script starts in an empty folder on another machine. List what it needs under files.",
			"A script starts in a copy of the workdir on another machine, without what git ignores. A line !PATH in .yarnctlignore sends that too.", 1)
	}
	return hint
}

func (s Subject) outputHint(excerpt []string) string {
	for _, rule := range outputHints {
		for _, line := range slices.Backward(excerpt) {
			if match := rule.pattern().FindStringSubmatchIndex(line); match != nil {
				hint := string(rule.pattern().ExpandString(nil, s.forProjects(rule.hint), line, match))
				return strings.Replace(hint, "Raise %s", "Raise "+Field(s.Service, "resources.memory"), 1)
			}
		}
	}
	return ""
}

func codeHint(code int32) string {
	switch code {
	case 126:
		return "A command was found but could not be run. Check that it is executable and built for the nodes."
	case 127:
		return "A command was not found. Ship it under files and activate its environment, or give its full path."
	}
	return ""
}

// signalOfCode reads the exit code with which a Linux shell reports a child's death by a signal.
func signalOfCode(code int32) string {
	return map[int32]string{
		1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE",
		9: "SIGKILL", 11: "SIGSEGV", 13: "SIGPIPE", 15: "SIGTERM",
	}[code-128]
}

func (s Subject) signalHint(signal string) string {
	switch signal {
	case "SIGKILL":
		return fmt.Sprintf("Something outside YARN killed it, most often the kernel when memory runs out. Try a larger %s.", Field(s.Service, "resources.memory"))
	case "SIGILL":
		return "The program uses instructions that the node's CPU lacks. Install builds for a generic CPU, or choose newer nodes."
	case "SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE":
		return "Native code crashed. With PYTHONFAULTHANDLER: 1 under env, Python prints where."
	case "SIGTERM", "SIGINT", "SIGHUP":
		return "Neither yarnctl nor YARN sent that signal. Look for a kill in the script, or for someone on the node."
	}
	return ""
}

var peerErrors = lazyRegexp(`(?i)connection ?(was )?(reset|refused|closed|aborted)|broken ?pipe|CommClosedError|StreamClosedError|` +
	`socket closed|peer closed|remote process exited|failed to connect|UnavailableError|timed out (trying to connect|during handshake)`)

// lostItsPeer reports whether a last line is what a program prints when its peer dies.
func lostItsPeer(keyLine string) bool { return peerErrors().MatchString(keyLine) }
