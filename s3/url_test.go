package s3_test

import (
	"strings"
	"testing"

	"github.com/caslfs/flatfs/s3"
)

// urls maps what is typed to its canonical form, or to a part of the error.
var urls = map[string]string{
	"s3://bucket":                             "s3://bucket",
	" S3://bucket/Some/prefix//\r\n":          "s3://bucket/Some/prefix",
	"s3://bucket/a b/%41+é@x":                 "s3://bucket/a b/%41+é@x",
	"s3:/bucket":                              "has the form",
	"s3://":                                   "cannot be empty",
	"s3://bucket/a//b":                        `has "//"`,
	"s3://bucket/../other":                    `has "//"`,
	"s3://bucket/a\x1b[2J":                    "not printable",
	"s3://localhost:9000/bucket":              "AWS_ENDPOINT_URL",
	"s3://key:SECRET/x@bucket":                "AWS_SECRET_ACCESS_KEY",
	"s3://bucket/x?password=SECRET":           "AWS_SECRET_ACCESS_KEY",
	"s3://bucket/" + strings.Repeat("x", 513): "longer than 512",
}

func TestParseURL(t *testing.T) {
	for text, want := range urls {
		url, err := s3.ParseURL(text)
		if err == nil && url.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %q, %v; want %q", text, url, err, want)
		}
		if err != nil && strings.Contains(strings.ReplaceAll(err.Error(), "AWS_SECRET", ""), "SECRET") {
			t.Errorf("the error repeats a secret: %v", err)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for text := range urls {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		url, err := s3.ParseURL(text)
		if err != nil {
			return
		}
		if again, err := s3.ParseURL(url.String()); err != nil || again != url {
			t.Errorf("%q is %#v, whose own text is %#v, %v", text, url, again, err)
		}
	})
}
