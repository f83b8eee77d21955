package s3_test

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

// cloud is a loopback mock of S3, STS and the metadata services. Each hands out
// keys named after itself, and every secret starts with "SECRET".
type cloud struct {
	*httptest.Server
	lifetime time.Duration

	mu       sync.Mutex
	signer   string // of the last S3 request, as "key region"
	metadata int    // requests for the instance's role
}

var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	scope := append(credentialScope.FindStringSubmatch(r.Header.Get("Authorization")), "", "", "")
	expiry := time.Now().Add(c.lifetime).UTC().Format(time.RFC3339Nano)
	reply := func(status int, format string, args ...any) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, format, args...)
	}
	const asJSON = `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"SECRET-role","Token":"SECRET-token","Expiration":%q}`
	switch path, token := r.URL.Path, r.FormValue("WebIdentityToken"); {
	case path == "/latest/api/token":
		c.metadata++
		reply(200, "session")
	case strings.HasSuffix(path, "/security-credentials/") && r.Header.Get("X-aws-ec2-metadata-token") == "session":
		reply(200, "role")
	case strings.HasSuffix(path, "/security-credentials/role"):
		reply(200, asJSON, "instance", expiry)
	case path == "/container":
		reply(200, asJSON, "container", expiry)
	case token != "" && token != "SECRET-jwt":
		reply(400, `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Error><Code>InvalidIdentityToken</Code><Message>%s</Message></Error></ErrorResponse>`, token)
	case r.Method == http.MethodPost:
		reply(200, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials><AccessKeyId>%s-by-%s</AccessKeyId>`+
			`<SecretAccessKey>SECRET-role</SecretAccessKey><SessionToken>SECRET-token</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), r.FormValue("RoleArn"), cmp.Or(scope[1], "web"), expiry)
	case strings.HasPrefix(path, "/echo-xml"):
		reply(400, "<Error><Code>InvalidToken</Code><Message>%s</Message></Error>", r.Header.Get("X-Amz-Security-Token"))
	case strings.HasPrefix(path, "/echo-page"):
		reply(400, "%v", r.Header)
	case strings.HasPrefix(path, "/abroad") && scope[2] != "ap-south-1":
		w.Header().Set("X-Amz-Bucket-Region", "ap-south-1")
		reply(301, "<Error><Code>PermanentRedirect</Code></Error>")
	default:
		c.signer = strings.TrimSpace(scope[1] + " " + scope[2])
		reply(200, "<ListBucketResult></ListBucketResult>")
	}
}

// machine is how a user has set things up. In each text, @ stands for the mock's
// address and % for a directory that holds the files "jwt" and "bad-jwt".
type machine struct{ env, config, credentials string }

func (m machine) setUp(t *testing.T) *cloud {
	c := &cloud{lifetime: time.Hour}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	dir := t.TempDir()
	fill := strings.NewReplacer("@", c.URL, "%", dir).Replace
	for name, content := range map[string]string{"config": m.config, "credentials": m.credentials, "jwt": "SECRET-jwt", "bad-jwt": "SECRET-bad"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(fill(content)), 0o600))
	}
	s3test.ClearEnvironment(t)
	const base = "AWS_CONFIG_FILE=%/config AWS_SHARED_CREDENTIALS_FILE=%/credentials AWS_ENDPOINT_URL=@ AWS_EC2_METADATA_SERVICE_ENDPOINT=@ "
	for setting := range strings.SplitSeq(strings.TrimRight(base+m.env, " "), " ") {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, fill(value))
	}
	return c
}

const (
	envKeys  = "AWS_ACCESS_KEY_ID=env AWS_SECRET_ACCESS_KEY=SECRET-env AWS_SESSION_TOKEN=SECRET-session"
	fileKeys = "[default]\naws_access_key_id = file\naws_secret_access_key = SECRET-file\n[work]\naws_access_key_id=work\naws_secret_access_key=SECRET-work\n"
)

func TestSettingsFollowAWSConventions(t *testing.T) {
	const process = `[default]
credential_process = echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "SECRET-process"}'`
	for name, test := range map[string]struct {
		machine
		profile, want string
	}{
		"variables":            {machine{env: envKeys + " AWS_REGION=eu-west-1 AWS_DEFAULT_REGION=other", credentials: fileKeys}, "", "env eu-west-1"},
		"an env file's quirks": {machine{env: "AWS_ACCESS_KEY_ID=\"env\"\r AWS_SECRET_ACCESS_KEY=SECRET\r AWS_DEFAULT_REGION='eu-west-1'"}, "", "env eu-west-1"},
		"default profile":      {machine{config: "[default]\nregion = sa-east-1 # home", credentials: fileKeys}, "", "file sa-east-1"},
		"named profile":        {machine{env: "AWS_PROFILE=work", config: "[profile  work]\nregion=auto", credentials: fileKeys}, "", "work auto"},
		"profile in Config":    {machine{env: envKeys, credentials: fileKeys}, "work", "work us-east-1"},
		"saved by Notepad":     {machine{credentials: "\ufeff[default]\r\n\r\nAWS_ACCESS_KEY_ID = \"file\" \r\nAWS_SECRET_ACCESS_KEY = SECRET\r\n"}, "", "file us-east-1"},
		"S3's own endpoint":    {machine{env: envKeys + " AWS_ENDPOINT_URL=unused AWS_ENDPOINT_URL_S3=@/"}, "", "env us-east-1"},
		"services section": {machine{env: envKeys + " AWS_ENDPOINT_URL=",
			config: "[default]\nendpoint_url = unused\nservices = own\n[services own]\ns3 =\n  endpoint_url = @\n"}, "", "env us-east-1"},
		"credential_process": {machine{config: process}, "", "process us-east-1"},
		"assumed role":       {machine{env: "AWS_PROFILE=a", config: "[profile a]\nrole_arn=admin\nsource_profile=work", credentials: fileKeys}, "", "admin-by-work us-east-1"},
		"web identity":       {machine{env: "AWS_WEB_IDENTITY_TOKEN_FILE=%/jwt AWS_ROLE_ARN=pod"}, "", "pod-by-web us-east-1"},
		"web identity file":  {machine{config: "[default]\nrole_arn=pod\nweb_identity_token_file=%/jwt"}, "", "pod-by-web us-east-1"},
		"container role":     {machine{env: "AWS_CONTAINER_CREDENTIALS_FULL_URI=@/container"}, "", "container us-east-1"},
		"instance role":      {machine{env: "AWS_EC2_METADATA_DISABLED=false"}, "", "instance us-east-1"},
		"public bucket":      {machine{env: envKeys + " AWS_NO_SIGN_REQUEST=True"}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if test.config == process && runtime.GOOS == "windows" {
				t.Skip("the command is written for sh")
			}
			c := test.setUp(t)
			c.signer = "no request"
			open(t, "s3://bucket", s3.Config{Profile: test.profile})
			if c.signer != test.want {
				t.Errorf("signed as %q, want %q", c.signer, test.want)
			}
		})
	}
}

func TestBadSettingsAreNamedWithoutSecrets(t *testing.T) {
	for name, test := range map[string]struct {
		machine
		bucket, want string
	}{
		"no keys":            {machine{env: "AWS_EC2_METADATA_DISABLED=TRUE"}, "", "no AWS credentials: set AWS_ACCESS_KEY_ID"},
		"half the keys":      {machine{env: "AWS_SECRET_ACCESS_KEY=SECRET", credentials: fileKeys}, "", "both an access key ID and"},
		"unknown profile":    {machine{env: "AWS_PROFILE=play", credentials: fileKeys}, "", `no AWS profile named "play"`},
		"broken file":        {machine{credentials: "[default]\naws_secret_access_key SECRET"}, "", "credentials must be UTF-8 text"},
		"circular roles":     {machine{config: "[default]\nrole_arn=a\nsource_profile=default"}, "", "its own source_profile"},
		"single sign-on":     {machine{config: "[default]\nsso_session=x"}, "", "export-credentials"},
		"chatty process":     {machine{config: "[default]\ncredential_process=echo SECRET"}, "", "did not print credentials"},
		"refused identity":   {machine{env: "AWS_WEB_IDENTITY_TOKEN_FILE=%/bad-jwt AWS_ROLE_ARN=pod"}, "", "InvalidIdentityToken"},
		"missing token file": {machine{env: "AWS_WEB_IDENTITY_TOKEN_FILE=%/none AWS_ROLE_ARN=pod"}, "", "the web identity"},
		"keys in endpoint":   {machine{env: envKeys + " AWS_ENDPOINT_URL=@/bucket?key=SECRET"}, "", "only a server"},
		"no scheme":          {machine{env: envKeys + " AWS_ENDPOINT_URL=localhost:1"}, "", "starts with https://"},
		"region":             {machine{env: envKeys + " AWS_REGION=eu.west/1"}, "", "want a name such as"},
		"attempts":           {machine{env: envKeys + " AWS_MAX_ATTEMPTS=0"}, "", "from 1 to 100"},
		"CA bundle":          {machine{env: envKeys + " AWS_CA_BUNDLE=%/none"}, "", "AWS_CA_BUNDLE"},
		"echo in an error":   {machine{env: envKeys}, "echo-xml", "InvalidToken: [secret]"},
		"echo in a page":     {machine{env: envKeys}, "echo-page", "HTTP 400"},
	} {
		t.Run(name, func(t *testing.T) {
			c := test.setUp(t)
			_, err := s3.Open(t.Context(), "s3://"+cmp.Or(test.bucket, "bucket"), s3.Config{})
			if err == nil || !strings.Contains(err.Error(), test.want) ||
				strings.Contains(strings.ReplaceAll(err.Error(), "AWS_SECRET", ""), "SECRET") || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v, want %q and no secret", err, test.want)
			}
			if c.metadata > 0 {
				t.Error("the instance's role was asked for")
			}
		})
	}
}

func TestARoleIsRenewedOnlyAsItExpires(t *testing.T) {
	for lifetime, renewed := range map[time.Duration]bool{time.Hour: false, 20 * time.Millisecond: true} {
		c := machine{env: "AWS_EC2_METADATA_DISABLED=false"}.setUp(t)
		c.lifetime = lifetime
		b := open(t, "s3://bucket", s3.Config{})
		before := c.metadata
		time.Sleep(30 * time.Millisecond)
		must(t, listAll(t.Context(), b))
		if c.metadata > before != renewed {
			t.Errorf("keys that last %v were fetched %d times, and then %d", lifetime, before, c.metadata)
		}
	}
}

func TestABucketIsFollowedToItsRegion(t *testing.T) {
	c := machine{env: envKeys}.setUp(t)
	if open(t, "s3://abroad", s3.Config{}); c.signer != "env ap-south-1" {
		t.Errorf("signed as %q", c.signer)
	}
}

func TestTLSIsChecked(t *testing.T) {
	secure := httptest.NewTLSServer(machine{env: envKeys}.setUp(t))
	defer secure.Close()
	config := s3.Config{Endpoint: secure.URL}
	if _, err := s3.Open(t.Context(), "s3://bucket", config); err == nil || !strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "tried") {
		t.Errorf("an unknown certificate: %v", err)
	}
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	open(t, "s3://bucket", config)
}
