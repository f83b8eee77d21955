package s3

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
)

// The causes of failure. None of them is "not found". Test for them with [errors.Is].
var (
	// ErrCredentials reports that no keys were found, or that their source failed.
	ErrCredentials = errors.New("no AWS credentials")
	// ErrNoBucket reports a bucket that does not exist.
	ErrNoBucket = errors.New("the bucket does not exist")
	// ErrDenied reports keys that are wrong, have expired or lack a permission.
	ErrDenied = errors.New("access denied")
	// ErrThrottled reports a server that kept asking for fewer requests.
	ErrThrottled = errors.New("throttled by the server")
	// ErrTimeout reports a server that stayed silent for [Config.Timeout].
	ErrTimeout = errors.New("timed out")
	// ErrUnavailable reports a server that cannot be reached, fails, or cuts its replies short.
	ErrUnavailable = errors.New("the server is unavailable")
)

// cause is the one of the errors above that err stands for, or nil.
func cause(err error) error {
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return causeOfReply(reply)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, local := errors.AsType[spoolError](err)
	if untrusted || notTLS || local || errors.Is(err, http.ErrSchemeMismatch) {
		return nil
	}
	// An errno is a net.Error too, so this is after the spool's errors.
	network, ok := errors.AsType[net.Error](err)
	_, cutXML := errors.AsType[*xml.SyntaxError](err)
	switch {
	case ok && network.Timeout():
		return ErrTimeout
	case ok || cutXML || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return ErrUnavailable
	}
	return nil
}

func causeOfReply(reply minio.ErrorResponse) error {
	switch reply.Code {
	case minio.NoSuchBucket:
		if fromS3(reply) {
			return ErrNoBucket
		}
	case "SlowDown", "SlowDownRead", "SlowDownWrite", "Throttling", "ThrottlingException", "RequestLimitExceeded":
		return ErrThrottled
	case "RequestTimeout":
		return ErrTimeout
	case minio.AccessDenied, "ExpiredToken", "InvalidToken":
		return ErrDenied
	case minio.InternalError, "ConditionalRequestConflict", "OperationAborted", "BadDigest", "IncompleteBody":
		return ErrUnavailable
	}
	switch status := reply.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return ErrDenied
	case status == http.StatusTooManyRequests:
		return ErrThrottled
	case status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout:
		return ErrTimeout
	case status >= 500 && status != http.StatusNotImplemented:
		return ErrUnavailable
	}
	return nil
}

// retryable says whether another attempt may succeed. That includes ErrCredentials,
// which after Open can only come from renewing keys that once worked.
func retryable(err error) bool {
	c := cause(err)
	return errors.Is(c, ErrThrottled) || errors.Is(c, ErrTimeout) || errors.Is(c, ErrUnavailable) || errors.Is(err, ErrCredentials)
}

// fromS3 says that the reply had an S3 error in its body. For any other, such as
// a proxy's page, minio-go makes a code up from the status.
func fromS3(reply minio.ErrorResponse) bool { return reply.XMLName.Local != "" }

// absent is true only when the server has said, in S3's own words, that there is no such object.
func absent(err error) bool {
	reply, ok := errors.AsType[minio.ErrorResponse](err)
	return ok && reply.Code == minio.NoSuchKey && fromS3(reply) || errors.Is(err, backend.ErrNotFound)
}

func hasStatus(err error, status int) bool {
	reply, ok := errors.AsType[minio.ErrorResponse](err)
	return ok && reply.StatusCode == status
}

// explain makes the error that callers see. It passes nil through.
func (b *Backend) explain(verb, path string, err error) error {
	if err == nil || err == context.Canceled || err == context.DeadlineExceeded { //nolint:errorlint // retry returns the context's error unwrapped
		return err
	}
	kind, note := cause(err), attemptsNote(err)
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		err = errors.New(b.describe(reply))
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s: %s", b.client.EndpointURL().Host, strings.ReplaceAll(request.Err.Error(), " "+request.URL+". Retry again.", ""))
	}
	if kind != nil {
		err = fmt.Errorf("%w: %s", kind, err.Error())
	}
	return fmt.Errorf("%s %s: %w%s", verb, b.Location(path), err, note)
}

// describe leaves out whatever may be an echo of the request's headers.
func (b *Backend) describe(reply minio.ErrorResponse) string {
	server := b.client.EndpointURL().Host
	if !fromS3(reply) && reply.StatusCode != 0 {
		return fmt.Sprintf("%s answered HTTP %d %s, with no S3 error", server, reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	text := reply.Code + ": " + reply.Message
	if keys, err := b.credentials.GetWithContext(nil); err == nil {
		for _, secret := range []string{keys.SecretAccessKey, keys.SessionToken} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "[secret]")
			}
		}
	}
	return fmt.Sprintf("%s answered %.300q", server, text)
}
