package localstack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// tether becomes the program, after leaving behind a watcher that reads a pipe from us. A line
// releases the watcher. End of file means that we died, however abruptly, and the watcher ends the
// program. The double fork keeps the watcher from being a child that PostgreSQL does not know.
const tether = `exec 9<&0; signal=$1; shift
( { read -r _ <&9 || kill -"$signal" $$; } >/dev/null 2>&1 & )
exec "$@" </dev/null 9<&-`

// Process is a child that never outlives this process.
type Process struct {
	name, log string
	cmd       *exec.Cmd
	done      chan struct{}
	err       error // set before done is closed
}

// Spawn starts cmd with its output appended to the file log. The child gets the signal ifOrphaned
// should this process die. It has its own process group, so Ctrl-C reaches it only through Stop.
func Spawn(name string, cmd *exec.Cmd, log string, ifOrphaned syscall.Signal) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()

	cmd.Args = append([]string{"sh", "-c", tether, "sh", strconv.Itoa(int(ifOrphaned)), cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	cmd.Stdout, cmd.Stderr = output, output
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	watcherEnd, ourEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watcherEnd.Close()
	cmd.Stdin = watcherEnd
	if err := cmd.Start(); err != nil {
		_ = ourEnd.Close()
		return nil, fmt.Errorf("start %s: %w", name, err)
	}

	p := &Process{name: name, log: log, cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		_, _ = ourEnd.WriteString("\n")
		_ = ourEnd.Close()
	}()
	return p, nil
}

// PID returns the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends signal, kills a program that ignores it, and returns once the program has ended.
// It is harmless on nil and on an ended process.
func (p *Process) Stop(signal syscall.Signal) {
	if p == nil {
		return
	}
	p.Signal(signal)
	select {
	case <-p.done:
	case <-time.After(stopTimeout):
		p.Signal(syscall.SIGKILL)
		<-p.done
	}
}

// runToEnd runs a set-up step, such as initdb.
func runToEnd(ctx context.Context, name string, cmd *exec.Cmd, log string) error {
	p, err := Spawn(name, cmd, log, syscall.SIGTERM)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		p.Stop(syscall.SIGTERM)
		return ctx.Err()
	case <-p.done:
	}
	if p.err != nil {
		return p.failure()
	}
	return nil
}

// awaitReady returns once probe succeeds.
func (p *Process) awaitReady(ctx context.Context, probe func(context.Context) error) error {
	deadline := time.After(startTimeout)
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := probe(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.done:
			return p.failure()
		case <-deadline:
			return fmt.Errorf("%s did not answer within %s (%w): see %s", p.name, startTimeout, err, p.log)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *Process) failure() error {
	output, _ := os.ReadFile(p.log)
	text := strings.TrimSpace(string(output))
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	return fmt.Errorf("%s ended (%s) with %q: see %s", p.name, p.cmd.ProcessState, lastLine, p.log)
}
