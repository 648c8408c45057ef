//go:build !unix

package fair

import "math"

func spareFiles() int { return math.MaxInt32 }
