package main

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// surviveBrokenPipe makes a write to a closed stdout an error instead of the
// end of the program. Unlike signal.Ignore, it is not inherited.
func surviveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// stopSignals returns the signals that would end the program. One that our parent
// had us ignore, as nohup does, stays ignored. Go never inherits that for SIGTERM,
// so the list is not empty, which package signal would take for all signals.
func stopSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}, signal.Ignored)
}

// signalCode is the exit code by which a shell reports death by a signal.
func signalCode(s os.Signal) int {
	number, _ := s.(syscall.Signal)
	return 128 + int(number)
}
