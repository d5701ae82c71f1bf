package cli

import "github.com/spf13/cobra"

func (p *program) fileCommands() []*cobra.Command { return nil }
