package main

import (
	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/store"
)

func migrateCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the control database's schema up to date, as a server does when it starts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			db, err := store.Open(url)
			if err != nil {
				return err
			}
			defer db.Close()
			return db.Migrate(cmd.Context())
		},
	}
	addDatabaseFlag(cmd, &url)
	return cmd
}
