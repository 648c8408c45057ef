package conformance

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand passes the line as it was typed: cmd does not read Go's quoting.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + line + `"`}
	return cmd
}
