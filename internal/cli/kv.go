package cli

import "github.com/spf13/cobra"

func (p *program) coordinateCommands() []*cobra.Command { return nil }
