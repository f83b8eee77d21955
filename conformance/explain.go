package conformance

import (
	"path"
	"strings"
)

// explain names the familiar mistakes that turn one path into the other. They are
// worded alike for every case, so that a report can count them.
func explain(want, got string) (differences []string) {
	if want == got || got == "" {
		return nil
	}
	if strings.Contains(got, `\`) {
		differences = append(differences, "separates with a backslash")
		got = strings.ReplaceAll(got, `\`, "/")
	}
	wantDir, wantName, wantExtension := splitPath(want)
	dir, name, extension := splitPath(got)
	if extension != wantExtension {
		differences = append(differences, "has another extension")
	}

	switch {
	case dir == wantDir:
	case dir == "":
		differences = append(differences, "has no shard folder")
	case name != wantName && (!beforeLast(wantDir, wantName) || len(dir) == len(wantDir) && beforeLast(dir, name)):
		// The wrong name is reason enough.
	case strings.EqualFold(dir, wantDir):
		if name == wantName {
			differences = append(differences, "has shards in the wrong letter case")
		}
	case strings.HasSuffix(name, dir) && beforeLast(wantDir, wantName):
		differences = append(differences, "shards on the last characters, not on those before the last")
	case strings.HasPrefix(name, dir):
		differences = append(differences, "shards on the first characters")
	default:
		differences = append(differences, "shards in some other way")
	}

	if trimmed := strings.TrimRight(name, "="); trimmed != name {
		differences, name = append(differences, "pads names with ="), trimmed
	}
	switch {
	case name == wantName:
	case strings.EqualFold(name, wantName):
		differences = append(differences, "has names in the wrong letter case")
	case strings.EqualFold(name, "b"+wantName):
		differences = append(differences, "keeps the multibase prefix "+name[:1]+" in names")
	case strings.HasPrefix(name, "Qm"):
		differences = append(differences, "leaves a CIDv0 as it is")
	default:
		differences = append(differences, "names files in some other way")
	}
	return differences
}

func splitPath(text string) (dir, name, extension string) {
	dir, file := path.Split(text)
	name, _, _ = strings.Cut(file, ".")
	return strings.TrimSuffix(dir, "/"), name, file[len(name):]
}

func beforeLast(dir, name string) bool {
	return name != "" && strings.HasSuffix(name[:len(name)-1], dir)
}
