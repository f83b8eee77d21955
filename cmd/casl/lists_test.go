package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func TestJoinedCIDsAreRefusedByEveryCommand(t *testing.T) {
	c := newCLI(t)
	a, b := c.put("a"), c.put("b")
	expand := strings.NewReplacer("@", a, "%", b).Replace
	for _, joined := range []string{"/ipfs/@,/ipfs/%", "@ %,", "/ipfs/@ /ipfs/%", "/ipfs/@\u00a0/ipfs/%", "@.%", "ipfs://@?also=%", "ipfs://@#%", "@ (%)", "@ through %", "@%"} {
		for _, command := range [][]string{{"gc", "--delete", "--grace", "0"}, {"export", "-o", "-"}, {"has"}, {"get"}, {"rm"}, {"path"}} {
			c.exits(exitFailure, "several CIDs", append(command, expand(joined))...)
			c.fed(expand(joined)).exits(exitFailure, "several CIDs", append(command, "-")...)
		}
		c.exits(exitFailure, "several CIDs", "cat", expand(joined))
	}
	c.ok("has", a, b)
}

func TestAMentionedCIDIsKeptByGCAndSparedByRm(t *testing.T) {
	for _, line := range []string{"@ # and %", "@ indirect through %", "@ recursive %", "added @ %.car", `{"cid":"@","file":"%"}`} {
		c := newCLI(t)
		a, b := c.put("a"), c.put("b")
		listed := c.fed(strings.NewReplacer("@", a, "%", b).Replace(line))
		listed.exits(exitOK, "line 1: kept "+b, "gc", "--delete", "--grace", "0", "-")
		listed.exits(exitOK, "line 1: skipped "+b, "rm")
		c.prints(b, "ls")

		c.put("a")
		c.fed(a+"\n# "+b).exits(exitOK, "line 2: skipped "+b, "gc", "--delete", "--grace", "0", "-")
		c.prints(a, "ls")
		listed.exits(exitOK, "line 1: skipped "+b, "gc", "--delete", "--grace", "0", "-")
	}
}

// reads checks that a list names just these blocks, in any order.
func (c cli) reads(list string, want ...string) {
	c.t.Helper()
	paths := func(c cli, args ...string) []string {
		return slices.Sorted(strings.FieldsSeq(c.ok(append([]string{"path", "--layout", "flatfs"}, args...)...)))
	}
	if got := paths(c.fed(list)); !slices.Equal(got, paths(c, want...)) {
		c.t.Errorf("%q gave %v, want %v", list, got, want)
	}
}

func TestOurOwnOutputIsAList(t *testing.T) {
	for _, layout := range []string{"casl", "flatfs"} {
		c, file := newCLI(t), scratchFile(t, "a b", "hello")
		c.ok("init", "--layout", layout)
		root := c.ok("add", filepath.Dir(file))
		car := c.fed(c.run("export", "-o", "-", root).stdout)
		for _, format := range []string{"--json=false", "--json"} {
			c.reads(c.ok("put", format, file), cidOfHello)
			c.reads(c.ok("add", format, filepath.Dir(file)), root)
			c.reads(car.ok("import", format), root)
			c.reads(c.ok("ls", "-l", format), root, cidOfHello)
			c.reads(c.ok("roots", format), root)
			c.reads(c.ok("path", format, root), root)
			c.reads(c.ok("gc", "--list", "--grace", "0", format, cidOfHello), root)
		}
		c.reads(c.ok("has", "--json", root), root)
	}
}

func TestKubosOutputIsAList(t *testing.T) {
	repo, c := kubotest.Init(t, kubotest.Stock(t)), newCLI(t)
	file := scratchFile(t, "a b", "hello")
	empty := repo.Run("pin", "ls", "--quiet")
	added := repo.Run("add", "-r", "--pin-name", "my photos", filepath.Dir(file))
	both := strings.Fields(repo.Run("add", "-rqn", filepath.Dir(file)))
	leaf, root := both[0], both[1]
	pins := append(strings.Fields(empty), both...)
	car := scratchFile(t, "car", string(repo.Pipe(nil, "dag", "export", root)))

	c.reads(added, both...)
	for command, want := range map[string][]string{
		"pin ls":                             pins,
		"pin ls --names":                     pins,
		"pin ls --names --enc=json":          pins,
		"pin ls --names --stream":            pins,
		"pin ls --names --stream --enc=json": pins,
		"pin ls LEAF":                        {leaf},
		"pin ls --enc=json LEAF":             {leaf},
		"refs -r ROOT":                       {leaf},
		"refs -r --enc=json ROOT":            {leaf},
		"ls ROOT":                            {leaf},
		"ls -v ROOT":                         {leaf},
		"files stat --enc=json /ipfs/ROOT":   {root},
		"dag import --stats CAR":             {root},
		"dag import --stats --enc=json CAR":  {root},
		"pin add --name=photos ROOT":         {root},
		"pin add --name=x --enc=json ROOT":   {root},
	} {
		c.reads(repo.Run(strings.Fields(strings.NewReplacer("LEAF", leaf, "ROOT", root, "CAR", car).Replace(command))...), want...)
	}
	c.fed(repo.Run("refs", "--edges", root)).exits(exitFailure, "several CIDs", "rm")
	c.fed(repo.Run("pin", "rm", root)).exits(exitFailure, `"unpinned " comes before`, "has")
}
