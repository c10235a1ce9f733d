package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	var check func(command *cobra.Command)
	check = func(command *cobra.Command) {
		path := command.CommandPath()
		assert.NotEmpty(t, command.Example, path)
		assert.True(t, strings.Contains(string(manual), strings.TrimPrefix(path, "preheatd ")), path)
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			assert.True(t, strings.Contains(string(manual), "`--"+flag.Name), "%s --%s", path, flag.Name)
		})
		for _, sub := range command.Commands() {
			if sub.Name() != "completion" {
				check(sub)
			}
		}
	}
	check(newRoot())
}
