package s3test

import (
	"os"
	"os/exec"
	"strings"
)

// Rclone runs rclone, with s3:// arguments meaning this server. Without the
// binary the test is skipped.
func (s *Server) Rclone(args ...string) {
	s.t.Helper()
	binary := os.Getenv(RcloneVariable)
	if binary == "" {
		s.t.Skipf("needs rclone in $%s", RcloneVariable)
	}
	command := exec.CommandContext(s.t.Context(), binary, "--config=", "--s3-no-check-bucket")
	for _, arg := range args {
		command.Args = append(command.Args, strings.Replace(arg, "s3://", ":s3:", 1))
	}
	command.Env = append(os.Environ(), "RCLONE_S3_PROVIDER=SeaweedFS", "RCLONE_S3_ENDPOINT="+s.Endpoint,
		"RCLONE_S3_ACCESS_KEY_ID="+AccessKey, "RCLONE_S3_SECRET_ACCESS_KEY="+SecretKey)
	if output, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("rclone %s: %v\n%.2000s", strings.Join(args, " "), err, output)
	}
}
