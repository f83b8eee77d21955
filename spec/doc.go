// Package spec has no code. Its tests check the two specifications in this folder.
package spec
