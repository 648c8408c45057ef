package money

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"unicode"
)

// A Number is an amount as a statement gives it.
type Number struct {
	// Value is exact, with a point if it has a fraction and no needless zeros: "1234.5".
	Value    string
	Negative bool
	// Unit is the currency's code or sign, if one was written.
	Unit string
	// Mark is the decimal mark that the spelling shows to be in use, or 0.
	Mark byte
}

// ErrAmbiguous is for a number such as 1.234, when the decimal mark is not known.
var ErrAmbiguous = errors.New("its mark may set off thousands or decimals")

var (
	errNumber = errors.New("it is not an amount")
	errMark   = errors.New("it uses the other decimal mark")

	exponent = regexp.MustCompile(`^(-?)(\d)(?:[.,](\d{1,40}))?([eE][+-]\d\d?)$`)
	groups   = regexp.MustCompile(`^[1-9]\d{0,2}(_\d{2,3})*_\d{3}$`) // India groups by two
	spacers  = strings.NewReplacer(" ", "_", "\u00a0", "_", "\u202f", "_", "\u2009", "_", "'", "_", "’", "_", ".", "_", ",", "_")
)

// Parse reads an amount such as 1,234.50, "1 234,50 €", ($42.00) or 42.00-.
// mark is the decimal mark, '.' or ',', or 0 if it is not known.
func Parse(s string, mark byte) (n Number, err error) {
	if m := exponent.FindStringSubmatch(s); m != nil {
		exact, _ := new(big.Rat).SetString(m[2] + "." + m[3] + m[4])
		return Number{Value: Trim(exact.FloatString(len(m[3]) + 99)), Negative: m[1] != ""}, nil
	}
	first, last := strings.IndexFunc(s, isDigit), strings.LastIndexFunc(s, isDigit)
	if first < 0 || len(s) > 200 {
		return n, errNumber
	}
	if before := s[:first]; strings.HasSuffix(before, ".") || strings.HasSuffix(before, ",") {
		if !strings.ContainsFunc(before, unicode.IsLetter) { // not the full stop of "Rs.50"
			first--
		}
	}
	if n.Negative, n.Unit, err = affixes(s[:first], s[last+1:]); err != nil {
		return n, err
	}
	digits := s[first : last+1]
	if n.Mark, err = decimalMark(digits); errors.Is(err, ErrAmbiguous) && mark != 0 {
		n.Mark = mark
	} else if err != nil {
		return n, err
	}
	if mark != 0 && n.Mark != 0 && n.Mark != mark {
		return n, errMark
	}
	whole, fraction := digits, ""
	if n.Mark != 0 {
		whole, fraction, _ = strings.Cut(digits, string(n.Mark))
	}
	if whole = spacers.Replace(whole); strings.Contains(whole, "_") && groups.MatchString(whole) {
		whole = strings.ReplaceAll(whole, "_", "")
	}
	if strings.Trim(whole+fraction, "0123456789") != "" {
		return n, errNumber
	}
	n.Value = Trim(whole + "." + fraction)
	return n, nil
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

// Trim drops the zeros, and the point, that do not change a plain number.
func Trim(number string) string {
	whole, fraction, _ := strings.Cut(number, ".")
	if whole = strings.TrimLeft(whole, "0"); whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+strings.TrimRight(fraction, "0"), ".")
}

func decimalMark(digits string) (byte, error) {
	at := strings.LastIndexAny(digits, ".,")
	switch {
	case at < 0:
		return 0, nil
	case strings.IndexByte(digits, digits[at]) < at: // only thousands repeat
		return '.' + ',' - digits[at], nil
	case len(digits)-at == 4 && 1 <= at && at <= 3 && digits[0] != '0':
		return 0, ErrAmbiguous
	}
	return digits[at], nil
}

// affixes reads what stands around the digits.
func affixes(before, after string) (negative bool, unit string, err error) {
	if strings.Contains(before, "(") != strings.Contains(after, ")") {
		return false, "", errNumber
	}
	negative = strings.ContainsAny(before+after, "-−–(")
	if strings.HasPrefix(after, ",-") || strings.HasPrefix(after, ".-") { // a round sum
		negative = strings.ContainsAny(before, "-−–(")
	}
	for word := range strings.FieldsFuncSeq(before+" "+after, func(c rune) bool {
		return unicode.IsSpace(c) || strings.ContainsRune("+-−–().,'", c)
	}) {
		switch upper := strings.ToUpper(word); {
		case upper == "CR" || upper == "DR":
			negative = negative || upper == "DR"
		case !isUnit(word) || len(unit) == 3 && isCode(unit) && isCode(upper):
			return false, "", errNumber
		case !isCode(unit):
			unit = upper
		}
	}
	return negative, unit, nil
}

func isCode(s string) bool {
	_, known := Decimals(s)
	return known
}

// isUnit refuses other words, since "5k" and "5%" are not 5.
func isUnit(word string) bool {
	isSign := func(c rune) bool { return unicode.Is(unicode.Sc, c) }
	return isCode(word) || len(word) <= 5 && strings.ContainsFunc(word, isSign) ||
		strings.Contains(" kr zł kč ft fr rs lei 円 元 usdc usdt ", " "+strings.ToLower(word)+" ")
}

// Denotes reports whether a Number's unit can stand for the currency. A sign
// that several currencies share rules out only those with another sign.
func Denotes(unit, code string) bool {
	switch code = strings.ToUpper(code); {
	case unit == "" || unit == code:
		return true
	case isCode(unit):
		return false
	case unit == "€" || unit == "£" || symbols[code] != "":
		return symbols[code] == strings.TrimPrefix(unit, "US") || code == "JPY" && (unit == "円" || unit == "￥")
	}
	return true
}

// Shift multiplies a plain decimal number, such as "42.50", by ten to the power of
// places. It is not ok unless the result is a whole number, and not negative.
func Shift(number string, places int) (whole string, ok bool) {
	before, after, pointed := strings.Cut(number, ".")
	digits := before + after
	if before == "" || pointed && after == "" || strings.Trim(digits, "0123456789") != "" {
		return "", false
	}
	if places -= len(after); places >= 0 {
		digits += strings.Repeat("0", places)
	} else if cut := max(0, len(digits)+places); strings.Trim(digits[cut:], "0") == "" {
		digits = digits[:cut]
	} else {
		return "", false
	}
	return Trim(digits), true
}
