package wire

import (
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/receipt"
)

// Fault makes the error for a broken rule.
func Fault(code, format string, args ...any) error {
	return &receipt.Error{Code: code, Cause: fmt.Sprintf(format, args...)}
}

// Code returns the code of a Fault, or "" for any other error.
func Code(err error) string {
	if fault, ok := errors.AsType[*receipt.Error](err); ok {
		return fault.Code
	}
	return ""
}
