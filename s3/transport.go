package s3

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// transport is HTTP that gives up on a silent server, and notes the server's time.
type transport struct {
	base   *http.Transport
	offset atomic.Int64
}

// clockOffset is the server's time minus ours, by the last reply. It errs on the low
// side, since a reply's date is rounded down and takes time to arrive.
func (t *transport) clockOffset() time.Duration { return time.Duration(t.offset.Load()) }

func newTransport(config Config, caBundle string) (*transport, error) {
	dialer := net.Dialer{Timeout: config.Timeout}
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn, config.Timeout}, nil
		},
		MaxIdleConnsPerHost: 2 * config.Concurrency, // listings run beside other requests
		DisableCompression:  true,                   // an object is its bytes, whatever its Content-Encoding
	}
	if caBundle != "" {
		certificates, err := os.ReadFile(caBundle)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s", err.Error()) // not wrapped: the store is not what is missing
		}
		base.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !base.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", caBundle)
		}
	}
	return &transport{base: base}, nil
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		t.offset.Store(int64(time.Until(date)))
	}
	return reply, nil
}

// idleTimeoutConn limits silence rather than a request's length, so a large blob
// on a slow line is not cut off.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

// Write also extends the wait for the reply, which began before the request.
func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
