package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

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

// writeNew makes a file, and refuses to replace one.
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
