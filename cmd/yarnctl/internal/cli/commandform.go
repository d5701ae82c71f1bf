package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
	"github.com/yarnctl/yarnctl/spec"
)

// commandFlags describe the one service that runs what follows --.
type commandFlags struct {
	set                                                    *pflag.FlagSet
	name, queue, workdir, python, framework, memory, tasks string
	instances, vcores, gpus, maxRestarts, retries          int
	env, secrets, outputs                                  []string
	// warn is told what is allowed, but seldom meant.
	warn func(string)
}

// addTo gives a command all these flags except the named ones.
func (f *commandFlags) addTo(command *cobra.Command, except ...string) {
	usual := spec.ForCommand()
	size := usual.Services[spec.CommandService].Resources
	f.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.set.IntVarP(&f.instances, "instances", "n", 1, "run this `many` copies of the command; with --tasks, at most so many at once (then 32 by default)")
	f.set.StringVar(&f.memory, "memory", size.Memory.String(), "the `size` of each")
	f.set.IntVar(&f.vcores, "vcores", size.VCores, "the `number` of cores for each")
	f.set.IntVar(&f.gpus, "gpus", 0, "the `number` of GPUs for each")
	f.set.IntVar(&f.maxRestarts, "max-restarts", 0, "restart failed copies this `many` times in all; -1 is no limit")
	f.set.StringArrayVar(&f.env, "env", nil, "set a variable, as `NAME=VALUE`; may be repeated")
	f.set.StringVar(&f.queue, "queue", "", "the `name` of the YARN queue")
	f.set.StringVar(&f.name, "name", "", "the application's `name` (default the folder's)")
	f.set.StringVar(&f.workdir, "workdir", usual.Workdir, "the project's `folder`, or none")
	f.set.StringVar(&f.python, "python", usual.Python, "the `environment`: auto, its folder or archive, or none")
	f.set.StringVar(&f.framework, "framework", "", "start the copies together, for the `framework` pytorch, tensorflow or jax")
	f.set.StringArrayVar(&f.secrets, "secret", nil, "pass on your variable of this `name`, and keep it out of logs; may be repeated")
	f.set.StringArrayVar(&f.outputs, "output", nil, "keep the files that match this `path` at the end; may be repeated")
	f.set.StringVar(&f.tasks, "tasks", "", "run the command once for each task: their `number or file`, with a row for each")
	f.set.IntVar(&f.retries, "retries", 0, "run a failed task again up to this `many` times")
	f.set.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(except, flag.Name) {
			command.Flags().AddFlag(flag)
		}
	})
	f.warn = func(message string) { command.PrintErrln("yarnctl: warning:", plain(message)) }
}

// given returns the name of one of these flags that the user gave, or "".
func (f *commandFlags) given() (name string) {
	if f.set != nil {
		f.set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				name = flag.Name
			}
		})
	}
	return name
}

// commandSpec is the part of a spec that the flags can give, in the order in which a person would write it.
type commandSpec struct {
	Name      string                    `yaml:"name"`
	Queue     string                    `yaml:"queue,omitempty"`
	Framework string                    `yaml:"framework,omitempty"`
	Workdir   string                    `yaml:"workdir"`
	Python    string                    `yaml:"python"`
	Services  map[string]commandService `yaml:"services"`
}

type commandService struct {
	Instances   *int          `yaml:"instances,omitempty"`
	Tasks       *commandTasks `yaml:"tasks,omitempty,flow"`
	MaxRestarts int           `yaml:"max_restarts"`
	Resources   struct {
		Memory string `yaml:"memory"`
		VCores int    `yaml:"vcores"`
		GPUs   int    `yaml:"gpus,omitempty"`
	} `yaml:"resources,flow"`
	Env     map[string]string `yaml:"env,omitempty"`
	Secrets []string          `yaml:"secrets,omitempty,flow"`
	Outputs []string          `yaml:"outputs,omitempty,flow"`
	Script  string            `yaml:"script"`
}

type commandTasks struct {
	Count   *int   `yaml:"count,omitempty"`
	From    string `yaml:"from,omitempty"`
	Retries int    `yaml:"retries"`
}

// addTasks makes the service run the words once for each task.
func (f *commandFlags) addTasks(service *commandService, words []string) error {
	service.Tasks = &commandTasks{Retries: f.retries}
	if !f.set.Changed("instances") {
		service.Instances = nil
	}
	var columns []string
	count, err := strconv.Atoi(f.tasks)
	if err == nil {
		service.Tasks.Count = &count
	} else {
		service.Tasks.From = f.tasks
		columns, err = client.TaskColumns(f.tasks)
	}
	if err != nil {
		return err
	}
	service.Script = spec.ForTasks(spec.Tasks{}, columns, words...).Services[spec.CommandService].Script
	for _, word := range words {
		if wholePlaceholder.MatchString(word) && strings.Contains(service.Script, word) {
			f.warn(fmt.Sprintf("%s arrives as it is, since it has none of {%s}", word, strings.Join(append([]string{"task"}, columns...), "}, {")))
		}
	}
	return nil
}

// wholePlaceholder matches {name} and --flag={name}, and not the braces of a program's text.
var wholePlaceholder = regexp.MustCompile(`^([\w.-]*=)?\{[\w -]+\}$`)

// text returns the spec that runs the words, in YAML.
func (f *commandFlags) text(words []string) ([]byte, error) {
	usual := spec.ForCommand(words...)
	service := commandService{
		Instances: &f.instances, MaxRestarts: f.maxRestarts, Env: map[string]string{}, Secrets: f.secrets, Outputs: f.outputs,
		Script: usual.Services[spec.CommandService].Script,
	}
	if f.set.Changed("tasks") {
		if err := f.addTasks(&service, words); err != nil {
			return nil, err
		}
	} else if f.set.Changed("retries") {
		return nil, usageError{errors.New("--retries is for --tasks; without those, use --max-restarts")}
	}
	service.Resources.Memory = f.memory
	service.Resources.VCores = f.vcores
	service.Resources.GPUs = f.gpus
	for _, pair := range f.env {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, usageError{errors.New(`--env takes NAME=VALUE; to pass one of yours on, write --env NAME="$NAME", or --secret NAME`)}
		}
		service.Env[name] = value
	}
	serviceName := spec.CommandService
	if strings.EqualFold(f.framework, string(spec.TensorFlow)) {
		serviceName = "worker" // TensorFlow goes by the name
	}
	return encodeYAML(commandSpec{
		Name: cmp.Or(f.name, usual.Name), Queue: f.queue, Framework: f.framework, Workdir: cmp.Or(f.workdir, usual.Workdir), Python: cmp.Or(f.python, usual.Python),
		Services: map[string]commandService{serviceName: service},
	})
}

// parse returns the spec that runs the words, and its text before the sets.
func (f *commandFlags) parse(words, sets []string) (*spec.Spec, []byte, error) {
	for i, word := range words {
		if strings.ToValidUTF8(word, "") != word {
			return nil, nil, usageError{fmt.Errorf("word %d of the command is not UTF-8; pass such data in a file", i+1)}
		}
	}
	text, err := f.text(words)
	if err != nil {
		return nil, nil, err
	}
	s, err := frontend.ParseGenerated(text, sets)
	return s, text, err
}
