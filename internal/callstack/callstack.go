// Package callstack tells who is calling. It is for the places where Kubo needs
// a different answer and passes nothing that says so.
package callstack

import (
	"runtime"
	"strings"
)

// maxDepth is several times the deepest stack between Kubo and this module.
const maxDepth = 64

// Includes says whether a function whose full name starts with prefix is among
// the caller's callers.
func Includes(prefix string) bool {
	var callers [maxDepth]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, prefix) {
			return true
		}
	}
	return false
}
