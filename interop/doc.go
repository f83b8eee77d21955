// Package interop holds the tests that set caslfs beside stock Kubo and
// go-ds-flatfs. Most run real binaries, which `make test` builds first.
package interop
