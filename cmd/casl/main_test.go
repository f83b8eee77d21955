package main

import (
	"strings"
	"testing"
)

func TestBuiltBinaryPutsFromAPipe(t *testing.T) {
	c := newCLI(t)
	put := c.process("put", "-")
	put.Stdin = strings.NewReader("hello")
	printed, err := put.Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := c.fed(string(printed)).ok("get"); got != "hello" {
		t.Errorf("got %q", got)
	}
}
