package cli

import "github.com/spf13/cobra"

func (p *program) execCommands() []*cobra.Command { return nil }
