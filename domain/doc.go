// Package domain holds sark's rules: what a thread is, what it does next, what its agent is told, and
// who may speak for it. It does no I/O and imports nothing else of sark.
package domain
