package cli

import "github.com/spf13/cobra"

func (p *program) historyCommands() []*cobra.Command { return nil }
