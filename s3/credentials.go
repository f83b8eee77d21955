package s3

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// metadataTimeout is short because off EC2 nothing answers.
	metadataTimeout = 2 * time.Second
	// processTimeout leaves a person time to answer a credential_process.
	processTimeout = time.Minute
)

// source is one place that keys come from. It asks again before they expire.
type source struct {
	credentials.Expiry
	name      string
	fetch     func() (credentials.Value, error)
	permanent bool
}

func (s *source) IsExpired() bool { return !s.permanent && s.Expiry.IsExpired() }

func (s *source) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return s.Retrieve()
}

func (s *source) Retrieve() (credentials.Value, error) {
	keys, err := s.fetch()
	if refusal, ok := errors.AsType[credentials.ErrorResponse](err); ok {
		err = fmt.Errorf("STS answered %.80q", refusal.STSError.Code) // its message may quote the token
	} else if err == nil && (keys.AccessKeyID == "" || keys.SecretAccessKey == "") {
		err = errors.New("it must give both an access key ID and a secret access key")
	}
	if err != nil {
		// Not wrapped: a missing token file must not pass for a missing store.
		return credentials.Value{}, fmt.Errorf("%w: %s: %s", ErrCredentials, s.name, err.Error())
	}
	s.permanent = keys.Expiration.IsZero()
	s.SetExpiration(keys.Expiration, credentials.DefaultExpiryWindow)
	keys.SignerType = credentials.SignatureV4
	return keys, nil
}

// credentialFinder takes the first source that is configured, in the order of
// the AWS CLI. If that one fails, no other identity is tried in its place.
type credentialFinder struct {
	config   Config
	profiles profiles
	client   *http.Client
}

func (f credentialFinder) find(ctx context.Context) (*credentials.Credentials, error) {
	if switchedOn("AWS_NO_SIGN_REQUEST") {
		return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), nil
	}
	chosen, err := f.choose()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCredentials, err)
	}
	found := credentials.New(chosen)
	fetched := make(chan error, 1)
	go func() { // the providers take no context
		_, err := found.GetWithContext(nil)
		fetched <- err
	}()
	select {
	case err := <-fetched:
		return found, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f credentialFinder) choose() (*source, error) {
	if f.config.Profile == "" {
		if variable("AWS_ACCESS_KEY_ID")+variable("AWS_SECRET_ACCESS_KEY") != "" {
			return fromEnvironment(), nil
		}
		if tokenFile := variable("AWS_WEB_IDENTITY_TOKEN_FILE"); tokenFile != "" && f.profiles.current["role_arn"] == "" {
			return f.fromWebIdentity(tokenFile, variable("AWS_ROLE_ARN")), nil
		}
	}
	if found, err := f.fromProfile(f.profiles.name, nil); found != nil || err != nil {
		return found, err
	}
	return f.fromMachine()
}

func fixedKeys(name, id, secret, token string) *source {
	return &source{name: name, fetch: func() (credentials.Value, error) {
		return credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token}, nil
	}}
}

func fromEnvironment() *source {
	return fixedKeys("the environment", variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN"))
}

// fromProfile returns nil if the profile says nothing of credentials. The
// profiles that have led to this one are in via.
func (f credentialFinder) fromProfile(name string, via []string) (*source, error) {
	p, title := f.profiles.all[name], fmt.Sprintf("profile %.80q", name)
	hasKeys := p["aws_access_key_id"]+p["aws_secret_access_key"] != ""
	switch role := p["role_arn"]; {
	case hasKeys && (role == "" || len(via) > 0):
		return fixedKeys(title, p["aws_access_key_id"], p["aws_secret_access_key"], p["aws_session_token"]), nil
	case slices.Contains(via, name):
		return nil, fmt.Errorf("%s is its own source_profile", title)
	case role != "" && p["web_identity_token_file"] != "":
		return f.fromWebIdentity(p["web_identity_token_file"], role), nil
	case p["credential_process"] != "" && role == "":
		return fromProcess(title, p["credential_process"]), nil
	case p["sso_session"]+p["sso_start_url"] != "" || role != "" && p["mfa_serial"] != "":
		return nil, fmt.Errorf("%s needs a sign-in; use `aws configure export-credentials` as a credential_process", title)
	case role == "":
		return nil, nil
	}
	base, err := f.baseOfRole(p, append(via, name))
	if err != nil {
		return nil, err
	} else if base == nil {
		return nil, fmt.Errorf("%s has a role_arn, but no source_profile or credential_source with keys", title)
	}
	return f.assumeRole(title, p, base), nil
}

func (f credentialFinder) baseOfRole(p profile, via []string) (*source, error) {
	switch strings.ToLower(p["credential_source"]) {
	case "environment":
		return fromEnvironment(), nil
	case "ec2instancemetadata", "ecscontainer":
		return f.fromMachine()
	}
	return f.fromProfile(p["source_profile"], via)
}

func (f credentialFinder) stsEndpoint() string {
	return cmp.Or(f.profiles.current.endpoint("sts"), amazonEndpoint("sts", f.config.Region))
}

func (f credentialFinder) assumeRole(title string, p profile, base *source) *source {
	return &source{name: "the role of " + title, fetch: func() (credentials.Value, error) {
		keys, err := base.Retrieve()
		if err != nil {
			return keys, err
		}
		role := credentials.STSAssumeRole{Client: f.client, STSEndpoint: f.stsEndpoint(), Options: credentials.STSAssumeRoleOptions{
			AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
			RoleARN: p["role_arn"], RoleSessionName: cmp.Or(p["role_session_name"], "caslfs"), ExternalID: p["external_id"],
			Location: f.config.Region,
		}}
		return role.RetrieveWithCredContext(nil)
	}}
}

func (f credentialFinder) fromWebIdentity(tokenFile, roleARN string) *source {
	role := credentials.IAM{Client: f.client, Endpoint: f.stsEndpoint()}
	role.EKSIdentity.TokenFile, role.EKSIdentity.RoleARN = tokenFile, roleARN
	role.EKSIdentity.RoleSessionName = f.profiles.current["role_session_name"]
	return &source{name: "the web identity", fetch: func() (credentials.Value, error) { return role.RetrieveWithCredContext(nil) }}
}

// fromMachine is the role of the container, or else of the EC2 instance.
func (f credentialFinder) fromMachine() (*source, error) {
	// A transport of its own, since these addresses must not go to a proxy.
	role := credentials.IAM{Client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: metadataTimeout}}
	const advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	name := "the container's role"
	if variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") == "" {
		if switchedOn("AWS_EC2_METADATA_DISABLED") {
			return nil, errors.New(advice)
		}
		name = advice + "; the instance's role"
		role.Endpoint = strings.TrimRight(f.profiles.current.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint"), "/")
	}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" { // the provider would use it instead
		return nil, fmt.Errorf("profile %.80q has no keys of its own, and AWS_WEB_IDENTITY_TOKEN_FILE is set", f.profiles.name)
	}
	return &source{name: name, fetch: func() (credentials.Value, error) { return role.RetrieveWithCredContext(nil) }}, nil
}

// fromProcess runs a command line through the shell, as the AWS SDK for Go does.
func fromProcess(title, line string) *source {
	shell, flag := "sh", "-c"
	if runtime.GOOS == "windows" {
		shell, flag = "cmd.exe", "/C"
	}
	return &source{name: "the credential_process of " + title, fetch: func() (keys credentials.Value, err error) {
		ctx, cancel := context.WithTimeout(context.Background(), processTimeout)
		defer cancel()
		command := exec.CommandContext(ctx, shell, flag, line)
		command.WaitDelay = time.Second
		output, err := command.Output()
		if err == nil && json.Unmarshal(output, &keys) != nil {
			err = errors.New("it did not print credentials as JSON")
		}
		return keys, err
	}}
}
