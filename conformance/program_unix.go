//go:build unix

package conformance

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the adapter its own process group. It is often the child of a
// launcher, such as `go run` or a shell, and would outlive that.
func isolate(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killTree(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	_ = leader.Kill() // in case it has left its group
}
