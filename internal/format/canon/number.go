package canon

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// checkNumber refuses a number that docs/spec/format.md does not accept.
func checkNumber(literal string) error {
	if strings.ContainsAny(literal, ".Ee") {
		if _, err := strconv.ParseFloat(literal, 64); err != nil {
			return fmt.Errorf("the number %.40s is out of range; write it as a string", literal)
		}
	} else if n, err := strconv.ParseInt(literal, 10, 64); err != nil || n > MaxInt || n < -MaxInt {
		return fmt.Errorf("the integer %.40s is beyond 2^53-1 and would be rounded; write it as a string", literal)
	}
	return nil
}

const (
	doubleDigits   = 17  // programs print a double with up to this many significant digits
	exactDigits    = 767 // the longest exact decimal form of a double
	smallestNormal = 0x1p-1022
)

// checkDigits is checkNumber that also refuses digits which a double cannot hold.
// Every way in which a program prints a double passes.
func checkDigits(literal string) error {
	if err := checkNumber(literal); err != nil {
		return err
	}
	digits := significant(literal)
	d, _ := strconv.ParseFloat(literal, 64)
	// In two ranges 17 digits say clearly more than a double holds: where they spell
	// each whole number and doubles skip some, and next to zero.
	size := math.Abs(d)
	sparse := MaxInt < size && size < 1e17 || size < smallestNormal
	prints := func(precision int) bool { return digits == significant(strconv.FormatFloat(d, 'e', precision, 64)) }
	if len(digits) <= doubleDigits && !sparse || prints(-1) || len(digits) <= exactDigits && prints(len(digits)-1) {
		return nil
	}
	return fmt.Errorf("the number %.40s has digits that a double cannot hold, and would be rounded; write it as a string", literal)
}

// significant returns a number's digits without sign, point, exponent or outer zeros.
func significant(literal string) string {
	if i := strings.IndexAny(literal, "Ee"); i >= 0 {
		literal = literal[:i]
	}
	return strings.Trim(strings.Replace(literal, ".", "", 1), "-0")
}
