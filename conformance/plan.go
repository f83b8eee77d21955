package conformance

import (
	"slices"

	"github.com/caslfs/flatfs/vectors"
)

// check is one request and the way to grade its answer.
type check struct {
	vectors.Case
	profile vectors.Profile
	request Request
	// files, unless nil, are put in a new directory for the request.
	files map[string][]byte
	// refusal is the error, if any, that passes. grade is nil if only that error does.
	refusal vectors.ErrorClass
	grade   grader
}

// plan turns the vectors into the checks of some profiles.
func plan(set vectors.Set, profiles []vectors.Profile) []check {
	var all []check
	add := func(about vectors.Case, profile vectors.Profile, request Request, refusal vectors.ErrorClass, grade grader) *check {
		all = append(all, check{Case: about, profile: profile, request: request, refusal: refusal, grade: grade})
		return &all[len(all)-1]
	}
	for _, c := range set.Paths {
		addPath := func(profile vectors.Profile, layout vectors.Layout, path string) {
			add(c.Case, profile, Request{Op: OpPath, Layout: layout, CID: &c.Input}, "", gradePath(path))
		}
		addPath(vectors.FlatFS, vectors.DefaultFlatFS(), c.FlatFS.Path)
		addPath(vectors.CASL, vectors.DefaultCASL(), c.CASL.Path)
		if c.DASL {
			addPath(vectors.DASL, vectors.DefaultCASL(), c.CASL.Path)
		}
	}
	for _, c := range set.Inputs {
		add(c.Case, c.Profile, Request{Op: OpPath, Layout: c.Layout, CID: c.Input, Bytes: c.Bytes}, c.Error, gradePath(c.Path))
	}
	for _, c := range set.Shards {
		grade := gradeField(c.Folder, func(r Response) string { return r.Folder })
		add(c.Case, c.Profile, Request{Op: OpShard, Shard: c.Shard, Name: &c.Name}, c.Error, grade)
	}
	for _, c := range set.Shardings {
		grade := gradeField(c.Shard, func(r Response) string { return r.Shard })
		add(c.Case, vectors.FlatFS, Request{Op: OpSharding, Text: &c.Text}, c.Error, grade)
	}
	for _, c := range set.Detections {
		files := map[string][]byte{}
		for path, text := range c.Files {
			files[path] = []byte(text)
		}
		add(c.Case, vectors.Detecting, Request{Op: OpDetect}, c.Error, gradeLayout(c.Layout)).files = files
	}
	for _, c := range set.Trees {
		if c.Writes != nil {
			add(c.Case, c.Profile, Request{Op: OpWrite, Layout: c.Layout, Blocks: c.Writes}, "", gradeTree(c)).files = map[string][]byte{}
		}
		read := Request{Op: OpRead, Layout: c.Layout}
		for _, block := range c.Reads {
			read.CIDs = append(read.CIDs, block.CID)
		}
		add(c.Case, c.Profile, read, "", gradeReads(c.Reads)).files = c.Files
		if c.Listing != nil {
			add(c.Case, c.Profile, Request{Op: OpList, Layout: c.Layout}, "", gradeListing(c.Listing)).files = c.Files
		}
	}

	var chosen []check
	for _, profile := range Profiles() {
		for _, op := range []Op{OpPath, OpShard, OpSharding, OpDetect, OpWrite, OpRead, OpList} {
			for _, c := range all {
				if c.profile == profile && c.request.Op == op && slices.Contains(profiles, profile) {
					chosen = append(chosen, c)
				}
			}
		}
	}
	return chosen
}
