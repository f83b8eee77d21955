// Package bench compares caslfs with go-ds-flatfs, Pebble and stock Kubo, on
// scratch ext4 and XFS images. Run it with `make bench`, as root, on Linux. The
// benchmarks time themselves, so each needs to run only once (-benchtime=1x).
package bench
