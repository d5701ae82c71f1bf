package cli

import "github.com/spf13/cobra"

func (p *program) skeinCommands() []*cobra.Command { return nil }
