package main

import (
	"os"
	"os/signal"
	"syscall"
)

// surviveBrokenPipe makes a write to a closed stdout an error instead of the
// end of the program. Unlike signal.Ignore, it is not inherited.
func surviveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// catchStops sends to ch the signals that would end the program. One that our
// parent had us ignore, as nohup does, stays ignored.
func catchStops(ch chan<- os.Signal) {
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if !signal.Ignored(s) {
			signal.Notify(ch, s)
		}
	}
}

// signalCode is the exit code by which a shell reports death by a signal.
func signalCode(s os.Signal) int {
	number, _ := s.(syscall.Signal)
	return 128 + int(number)
}
