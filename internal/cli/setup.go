package cli

import "github.com/spf13/cobra"

func (p *program) setupCommands() []*cobra.Command { return nil }
