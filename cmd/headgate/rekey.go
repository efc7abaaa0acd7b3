package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/store"
)

func rekeyCommand() *cobra.Command {
	var url string
	var keys []string
	cmd := &cobra.Command{
		Use:   "rekey",
		Short: "Encrypt every stored secret with the first encryption key, so that the others can be retired",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			keyring, err := newKeyring(keys)
			if err != nil {
				return err
			}
			db, err := store.Open(url)
			if err != nil {
				return err
			}
			defer db.Close()
			if err := db.RequireSchema(cmd.Context()); err != nil {
				return fmt.Errorf("the control database: %w", err)
			}
			changed, err := db.Rekey(cmd.Context(), keyring)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Secrets encrypted anew: %d. None needs any key but the first.\n", changed)
			return nil
		},
	}
	addDatabaseFlag(cmd, &url)
	addKeysFlag(cmd, &keys)
	return cmd
}
