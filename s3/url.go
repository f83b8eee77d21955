package s3

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	scheme = "s3://"
	// maxPrefix leaves room in a key of 1,024 bytes for a directory and a name of 255 each.
	maxPrefix = 512
)

// URL is where in object storage a store is.
type URL struct {
	Bucket string
	// Prefix has no slash at either end, and is empty for a whole bucket.
	Prefix string
}

// ParseURL reads s3://bucket/prefix. As in the AWS CLI, the prefix is taken as
// it is written, with no percent-decoding.
func ParseURL(text string) (URL, error) {
	text = strings.TrimSpace(text)
	if len(text) < len(scheme) || !strings.EqualFold(text[:len(scheme)], scheme) {
		return URL{}, errors.New("an S3 location has the form s3://bucket/prefix")
	}
	bucket, prefix, _ := strings.Cut(strings.TrimRight(text[len(scheme):], "/"), "/")
	// What is refused here may be a secret, so it is not repeated.
	if strings.ContainsAny(bucket, ":@?") || strings.Contains(prefix, "?") {
		return URL{}, errors.New("an S3 location is only s3://bucket/prefix; " +
			"the server goes in AWS_ENDPOINT_URL, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return URL{}, fmt.Errorf("S3 bucket %.80q: %w", bucket, err)
	}
	// Servers and tools disagree on what these name.
	ambiguous := func(part string) bool { return part == "" || part == "." || part == ".." }
	switch {
	case len(prefix) > maxPrefix:
		return URL{}, fmt.Errorf("S3 prefix %.40q...: it is longer than %d bytes", prefix, maxPrefix)
	case !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, unicode.IsControl):
		return URL{}, fmt.Errorf("S3 prefix %q: it is not printable UTF-8", prefix)
	case prefix != strings.TrimRightFunc(prefix, unicode.IsSpace):
		return URL{}, fmt.Errorf("S3 prefix %q: it ends in a space", prefix)
	case prefix != "" && slices.ContainsFunc(strings.Split(prefix, "/"), ambiguous):
		return URL{}, fmt.Errorf(`S3 prefix %q: it has "//", "." or ".." in it`, prefix)
	}
	return URL{Bucket: bucket, Prefix: prefix}, nil
}

// String is the canonical form, which has no slash at its end.
func (u URL) String() string { return strings.TrimSuffix(scheme+u.Bucket+"/"+u.Prefix, "/") }
