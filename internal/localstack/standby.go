package localstack

import (
	"context"
	"slices"
)

// StartStandby runs a standby of the server in the folder dir, on a physical slot of that name.
func (p *Postgres) StartStandby(ctx context.Context, dir string, port int, slot string) (*Postgres, error) {
	standby := &Postgres{
		Bin: p.Bin, Dir: dir, Port: port, Password: p.Password,
		Settings: append(slices.Clip(p.Settings), "hot_standby_feedback=on"),
	}
	if err := p.backUp(ctx, standby, "--write-recovery-conf", "--create-slot", "--slot", slot); err != nil {
		return nil, err
	}
	return standby, standby.Start(ctx)
}

// BackUp returns a copy of the running server in the folder dir, which can be started in its place.
func (p *Postgres) BackUp(ctx context.Context, dir string) (*Postgres, error) {
	backup := &Postgres{Bin: p.Bin, Dir: dir, Port: p.Port, Password: p.Password, Settings: p.Settings}
	return backup, p.backUp(ctx, backup)
}

func (p *Postgres) backUp(ctx context.Context, to *Postgres, options ...string) error {
	dir, err := to.openDir()
	if err != nil {
		return err
	}
	defer dir.Close()
	cmd, err := to.command(dir, "pg_basebackup",
		append(options, "--dbname", p.SuperuserURL("postgres"), "--pgdata", to.seenAs("data"), "--checkpoint=fast",
			"--no-sync", "--no-manifest")...)
	if err != nil {
		return err
	}
	return runToEnd(ctx, "pg_basebackup", cmd, to.log())
}
