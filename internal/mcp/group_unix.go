//go:build unix

package mcp

import (
	"fmt"
	"os/exec"
	"syscall"
)

// A group is a server's process group.
type group struct {
	id int
	// The watcher is a shell in the group that waits for our end of a pipe to close.
	// So the group ends even if we are killed, and its id is not reused while we live.
	watcher *exec.Cmd
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{id: cmd.Process.Pid}
	g.watcher = exec.Command("/bin/sh", "-c", fmt.Sprintf(
		`trap '' TERM; read _; sleep %[1]g; kill -s TERM 0; sleep %[1]g; kill -s KILL 0`, exitWait.Seconds()))
	g.watcher.Env = []string{"PATH=/usr/bin:/bin"}
	g.watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	_, _ = g.watcher.StdinPipe() // open until Wait
	_ = g.watcher.Start()        // on a system with no shell, the group ends only when we end it
	return g, nil
}

func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g *group) kill() {
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	_ = g.watcher.Wait()
}
