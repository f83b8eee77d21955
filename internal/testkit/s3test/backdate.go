package s3test

import (
	"bytes"
	"encoding/xml"
	"maps"
	"net/http"
	"net/http/httptest"
	neturl "net/url"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

var listedObject = regexp.MustCompile(`(?s)<(Contents|Version)>.*?</(Contents|Version)>`)

// Age starts a proxy behind which all that is under a URL looks a minute old. That
// is past the few seconds that gc allows for the server's clock.
func (s *Server) Age(url string) {
	fault := s.Backdate(url, time.Minute)
	s.Proxy().Inject(func(*http.Request) Fault { return fault })
}

// Backdate is a fault that makes what is under a URL now look older, so that a test
// need not wait for the server's clock. In a listing of versions, later puts keep
// their time; elsewhere, only those of new keys do.
func (s *Server) Backdate(url string, by time.Duration) Fault {
	type version struct{ key, id string }
	old := map[version]bool{}
	bucket, prefix := Split(url + "/")
	for object := range s.Client.ListObjectsIter(s.t.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true}) {
		s.must(object.Err)
		old[version{object.Key, ""}], old[version{object.Key, object.VersionID}] = true, true
	}
	backdate := func(element []byte) []byte {
		var object struct {
			Key, LastModified string
			VersionID         string `xml:"VersionId"`
		}
		_ = xml.Unmarshal(element, &object)
		key, _ := neturl.PathUnescape(object.Key)
		written, err := time.Parse(time.RFC3339, object.LastModified)
		if err != nil || !old[version{key, object.VersionID}] {
			return element
		}
		return bytes.Replace(element, []byte(object.LastModified), written.Add(-by).AppendFormat(nil, time.RFC3339), 1)
	}
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		body, key := reply.Body.Bytes(), strings.TrimPrefix(r.URL.Path, "/"+bucket+"/")
		if Kind(r) == "LIST" {
			body = listedObject.ReplaceAllFunc(body, backdate)
			w.Header().Del("Content-Length")
		} else if written, err := http.ParseTime(w.Header().Get("Last-Modified")); err == nil && old[version{key, ""}] {
			w.Header().Set("Last-Modified", written.Add(-by).Format(http.TimeFormat))
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	}
}
