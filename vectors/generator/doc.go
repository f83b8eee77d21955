// Package generator makes the vectors by watching Kubo and go-ds-flatfs, and uses
// none of this module's naming code. It is a test, which fails if the result
// differs from the checked-in files; with -update it rewrites them.
package generator
