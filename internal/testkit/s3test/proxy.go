package s3test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Fault answers a request in the server's place. It may pass it on to the server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Refuse answers with an S3 error.
func Refuse(status int, code string) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
	}
}

// SlowDown is the 503 with which S3 throttles.
var SlowDown = Refuse(http.StatusServiceUnavailable, "SlowDown")

// Cut drops the connection before the server sees the request.
func Cut(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// LoseReply drops the connection after the server has acted.
func LoseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// ShortBody drops the connection halfway through the reply's body.
func ShortBody(w http.ResponseWriter, r *http.Request, server http.Handler) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// FlipUpload damages the request's body on its way to the server.
func FlipUpload(w http.ResponseWriter, r *http.Request, server http.Handler) {
	body, _ := io.ReadAll(r.Body)
	if len(body) > 0 {
		body[len(body)/2] ^= 1
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	server.ServeHTTP(w, r)
}

// Stall stays silent until the client gives up.
func Stall(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// Proxy stands before a server, to count requests and spoil some.
type Proxy struct {
	mu     sync.Mutex
	pick   func(*http.Request) Fault
	counts map[string]int
}

// Proxy starts a proxy and points the environment to it.
func (s *Server) Proxy() *Proxy {
	target, err := url.Parse(s.Endpoint)
	s.must(err)
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	server := httputil.NewSingleHostReverseProxy(target) // it keeps the Host header, which is signed
	server.Transport, server.ErrorLog = transport, log.New(io.Discard, "", 0)
	p := &Proxy{counts: map[string]int{}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := p.admit(r); fault != nil {
			fault(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(transport.CloseIdleConnections)
	s.t.Cleanup(front.Close)
	s.t.Setenv("AWS_ENDPOINT_URL", front.URL)
	return p
}

// Kind is a request's method, or LIST for a listing.
func Kind(r *http.Request) string {
	if query := r.URL.Query(); query.Has("list-type") || query.Has("versions") {
		return "LIST"
	}
	return r.Method
}

func (p *Proxy) admit(r *http.Request) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[Kind(r)]++
	if p.pick == nil {
		return nil
	}
	return p.pick(r)
}

// Inject has pick choose a fault, or nil, for each request from now on. Its
// calls do not overlap. A nil pick ends the faults.
func (p *Proxy) Inject(pick func(*http.Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pick = pick
}

// Take sums up the requests since the last call, as in "2 GET, 1 PUT".
func (p *Proxy) Take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(p.counts)) {
		parts = append(parts, fmt.Sprint(p.counts[kind], " ", kind))
	}
	clear(p.counts)
	return strings.Join(parts, ", ")
}
