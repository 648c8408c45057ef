package script

import (
	"context"
	"os/exec"
	"syscall"
)

// command passes the line as it was typed: cmd does not read Go's quoting.
func command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + line + `"`}
	return cmd
}
