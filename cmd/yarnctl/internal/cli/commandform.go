package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/yarnctl/yarnctl/spec"
)

// commandFlags describe the one service that runs what follows --.
type commandFlags struct {
	set                                             *pflag.FlagSet
	name, queue, workdir, python, framework, memory string
	instances, vcores, gpus, maxRestarts            int
	env                                             []string
}

func (f *commandFlags) addTo(command *cobra.Command) {
	usual := spec.ForCommand()
	size := usual.Services[spec.CommandService].Resources
	f.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.set.IntVarP(&f.instances, "instances", "n", 1, "run this `many` copies of the command")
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
	command.Flags().AddFlagSet(f.set)
}

// given returns the name of one that was given, or "".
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
	Instances   int `yaml:"instances"`
	MaxRestarts int `yaml:"max_restarts"`
	Resources   struct {
		Memory string `yaml:"memory"`
		VCores int    `yaml:"vcores"`
		GPUs   int    `yaml:"gpus,omitempty"`
	} `yaml:"resources,flow"`
	Env    map[string]string `yaml:"env,omitempty"`
	Script string            `yaml:"script"`
}

// text returns the spec that runs the words, in YAML.
func (f *commandFlags) text(words []string) ([]byte, error) {
	usual := spec.ForCommand(words...)
	service := commandService{Instances: f.instances, MaxRestarts: f.maxRestarts, Env: map[string]string{}, Script: usual.Services[spec.CommandService].Script}
	service.Resources.Memory = f.memory
	service.Resources.VCores = f.vcores
	service.Resources.GPUs = f.gpus
	for _, pair := range f.env {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, usageError{errors.New(`--env takes NAME=VALUE; to pass one of yours on, write --env NAME="$NAME"`)}
		}
		service.Env[name] = value
	}
	serviceName := spec.CommandService
	if strings.EqualFold(f.framework, string(spec.TensorFlow)) {
		serviceName = "worker" // TensorFlow goes by the name
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(commandSpec{
		Name: cmp.Or(f.name, usual.Name), Queue: f.queue, Framework: f.framework, Workdir: cmp.Or(f.workdir, usual.Workdir), Python: cmp.Or(f.python, usual.Python),
		Services: map[string]commandService{serviceName: service},
	})
	return text.Bytes(), cmp.Or(err, encoder.Close())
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
	s, err := spec.Parse(text, spec.ParseOptions{Dir: ".", Set: sets})
	if bad, ok := errors.AsType[*spec.Error](err); ok {
		for i := range bad.Problems {
			bad.Problems[i].Line, bad.Problems[i].Column = 0, 0 // they are in text that the user never saw
		}
	}
	return s, text, err
}

func (p *program) initCommand() *cobra.Command {
	var flags commandFlags
	command := &cobra.Command{
		Use:     "init [flags] -- COMMAND...",
		Short:   "Write the spec of a command as " + defaultSpec,
		Long:    "Write what run would make of a command as " + defaultSpec + ", which is the spec when none is named.",
		Example: `  yarnctl init --memory 4GiB -n 4 -- python train.py`,
		Args: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() != 0 || len(args) == 0 {
				return errors.New("give the command after --, as in: yarnctl init -- python train.py")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			_, text, err := flags.parse(args, nil)
			if err == nil {
				err = writeNew(defaultSpec, text, len(flags.env) > 0)
			}
			if err != nil {
				return err
			}
			return p.result(map[string]string{"path": defaultSpec}, func() { fmt.Fprintf(&p.text, "wrote %s; start it with: yarnctl run\n", defaultSpec) })
		},
	}
	flags.addTo(command)
	return command
}

// writeNew never replaces a file.
func writeNew(name string, text []byte, private bool) error {
	mode := fs.FileMode(0o666)
	if private {
		mode = 0o600
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return usageError{fmt.Errorf("%s exists already; edit it, or remove it first", name)}
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
