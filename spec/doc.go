// Package spec has no code. Its tests check the two specifications in this directory.
package spec
