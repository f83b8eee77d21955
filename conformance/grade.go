package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caslfs/flatfs/vectors"
)

type verdict struct {
	status      Status
	detail      string
	differences []string
}

var pass = verdict{status: Pass}

func failure(format string, args ...any) verdict {
	return verdict{status: Fail, detail: fmt.Sprintf(format, args...)}
}

func (v verdict) because(differences ...string) verdict {
	v.differences = differences
	return v
}

// grader grades an answer that is no error. dir is the request's directory.
type grader func(answer Response, dir string) verdict

func (c check) evaluate(answer Response, dir string) verdict {
	switch {
	case answer.Error == Unsupported:
		return verdict{status: Skip, detail: refusalText(answer)}
	case answer.Error == "" && c.grade != nil:
		return c.grade(answer, dir)
	case answer.Error == "":
		result := cmp.Or(answer.Path, answer.Folder, answer.Shard, layoutText(answer.Layout))
		return failure("want the error %s, got %.300q", c.refusal, result).because("accepts what it should refuse as " + string(c.refusal))
	case answer.Error == c.refusal:
		return pass
	case c.grade == nil:
		return failure("want the error %s, got %s", c.refusal, refusalText(answer))
	}
	return failure("want a result, got %s", refusalText(answer))
}

func refusalText(answer Response) string {
	return strings.TrimSuffix(fmt.Sprintf("%.40s: %.300s", answer.Error, answer.Message), ": ")
}

func layoutText(l vectors.Layout) string {
	return strings.TrimSpace(l.Format + " " + l.Shard + " " + l.Extension)
}

// gradeField is nil if nothing is wanted.
func gradeField(want string, field func(Response) string) grader {
	if want == "" {
		return nil
	}
	return func(answer Response, _ string) verdict {
		if got := field(answer); got != want {
			return failure("want %q, got %.300q", want, got)
		}
		return pass
	}
}

func gradeLayout(want *vectors.Layout) grader {
	if want == nil {
		return nil
	}
	return gradeField(layoutText(*want), func(r Response) string { return layoutText(r.Layout) })
}

func gradePath(want string) grader {
	grade := gradeField(want, func(r Response) string { return r.Path })
	if grade == nil {
		return nil
	}
	return func(answer Response, dir string) verdict {
		return grade(answer, dir).because(explain(want, answer.Path)...)
	}
}

func gradeReads(want []vectors.Block) grader {
	return func(answer Response, _ string) verdict {
		if len(answer.Data) != len(want) {
			return failure(`want %d items in "data", got %d`, len(want), len(answer.Data))
		}
		for i, block := range want {
			switch got := answer.Data[i]; {
			case got == nil && block.Data != nil:
				return failure("%s is in the store, and was not found", block.CID).because("does not find blocks that are there")
			case got != nil && block.Data == nil:
				return failure("%s is not in the store: want null, got %.60q", block.CID, got)
			case !bytes.Equal(got, block.Data):
				return failure("%s: want %q, got %.60q", block.CID, block.Data, got)
			}
		}
		return pass
	}
}

func gradeListing(want []string) grader {
	return func(answer Response, _ string) verdict {
		for _, c := range want {
			if !slices.Contains(answer.CIDs, c) {
				return failure("%s is not listed; got %.60q", c, answer.CIDs[:min(3, len(answer.CIDs))]).because("leaves blocks out of listings")
			}
		}
		for _, c := range answer.CIDs {
			if !slices.Contains(want, c) {
				return failure("%.300q is listed, and is not in the store", c)
			}
		}
		if len(answer.CIDs) != len(want) {
			return failure("a CID is listed twice")
		}
		return pass
	}
}
