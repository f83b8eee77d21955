package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	defaultRegion      = "us-east-1"
	defaultConcurrency = 32
	maxConcurrency     = 1024
	defaultAttempts    = 6
	maxAttempts        = 100
	defaultTimeout     = 30 * time.Second
)

// Config adjusts [Open]. What it leaves empty comes from the AWS_* variables and
// the files in ~/.aws, as for the AWS CLI.
type Config struct {
	// Endpoint is a server other than Amazon's, such as "http://localhost:8333".
	Endpoint string
	Region   string
	// Profile names a profile in ~/.aws. Its keys then outrank those in the environment.
	Profile string
	// Credentials, if set, are used and no others are looked for.
	Credentials *credentials.Credentials

	// MustExist makes Open fail with [io/fs.ErrNotExist] if the prefix holds nothing.
	MustExist bool
	// ReadOnly refuses every change.
	ReadOnly bool

	// Concurrency is how many requests run at once; 0 means $CASL_S3_CONCURRENCY, or 32.
	Concurrency int
	// Attempts is how often a request is tried; 0 means $AWS_MAX_ATTEMPTS, or 6.
	Attempts int
	// Timeout ends an attempt when no byte has moved for this long; 0 means 30 s.
	Timeout time.Duration
	// SpoolFolder holds streams until their hash is known. By default it is
	// $TMPDIR, or else /var/tmp, or else the system's directory for temporary files.
	SpoolFolder string
}

// resolve fills in and checks every field but the credentials.
func (c Config) resolve(p profile) (_ Config, err error) {
	c.Endpoint = cmp.Or(strings.TrimSpace(c.Endpoint), p.endpoint("s3"))
	var regionOfEndpoint string
	if c.Endpoint != "" {
		endpoint, err := parseEndpoint(c.Endpoint)
		if err != nil {
			return c, err
		}
		regionOfEndpoint = s3utils.GetRegionFromURL(*endpoint)
	}
	c.Region = cmp.Or(strings.TrimSpace(c.Region), variable("AWS_REGION"), p.setting("AWS_DEFAULT_REGION", "region"), regionOfEndpoint, defaultRegion)
	if !validRegion(c.Region) {
		return c, fmt.Errorf("region %.40q: want a name such as %s", c.Region, defaultRegion)
	}
	if c.Concurrency, err = count("CASL_S3_CONCURRENCY", c.Concurrency, variable("CASL_S3_CONCURRENCY"), defaultConcurrency, maxConcurrency); err != nil {
		return c, err
	}
	if c.Attempts, err = count("AWS_MAX_ATTEMPTS", c.Attempts, p.setting("AWS_MAX_ATTEMPTS", "max_attempts"), defaultAttempts, maxAttempts); err != nil {
		return c, err
	}
	if c.Timeout = cmp.Or(c.Timeout, defaultTimeout); c.Timeout < 0 {
		return c, fmt.Errorf("the timeout %v is negative", c.Timeout)
	}
	return c, nil
}

// count takes the first that is set of a field, a setting and a default.
func count(name string, field int, setting string, fallback, limit int) (int, error) {
	if field != 0 || setting == "" {
		setting = strconv.Itoa(cmp.Or(field, fallback))
	}
	n, err := strconv.Atoi(setting)
	if err != nil || n < 1 || n > limit {
		return 0, fmt.Errorf("%s is %.20q: want a number from 1 to %d", name, setting, limit)
	}
	return n, nil
}

// variable forgives the carriage returns and quotes that an env file leaves in a value.
func variable(name string) string {
	return strings.Trim(strings.TrimSpace(os.Getenv(name)), `"'`)
}

func switchedOn(name string) bool {
	on, _ := strconv.ParseBool(strings.ToLower(variable(name)))
	return on
}

// validRegion keeps a region from being more than a label in a host name or a header.
func validRegion(region string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return region != "" && len(region) < 64 && strings.Trim(region, allowed) == ""
}

func amazonEndpoint(service, region string) string {
	endpoint := "https://" + service + "." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		endpoint += ".cn"
	}
	return endpoint
}

// parseEndpoint does not repeat the text in its errors, as it may hold a password.
func parseEndpoint(text string) (*url.URL, error) {
	endpoint, err := url.Parse(text)
	switch {
	case err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "":
		return nil, errors.New("the endpoint (AWS_ENDPOINT_URL) must be a URL that starts with https:// or http://")
	case endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" || endpoint.Fragment != "":
		return nil, errors.New("the endpoint (AWS_ENDPOINT_URL) must name only a server, with no keys, bucket or path")
	}
	return endpoint, nil
}
