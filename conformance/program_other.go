//go:build !unix

package conformance

import (
	"os"
	"os/exec"
)

func isolate(*exec.Cmd) {}

func killTree(leader *os.Process) { _ = leader.Kill() }
