// Package multiclient tests one log from every side at once: a Go program, a Python agent
// and an MCP client race for one payment while the process that holds the log is killed.
package multiclient
