package statement

import (
	"strings"
	"time"
)

// zoneHours gives the offset of each abbreviation that PayPal or Adyen writes. CST and
// IST are left out, since each stands for several zones.
var zoneHours = meanings(map[float64]string{
	-10: "HST", -9: "AKST", -8: "PST AKDT", -7: "PDT MST", -6: "MDT", -5: "CDT EST", -4: "EDT", -3: "ADT BRT",
	0: "UTC GMT WET Z", 1: "BST CET MEZ WEST", 2: "CEST MESZ EET SAST", 3: "EEST MSK", 8: "HKT SGT AWST", 9: "JST KST",
	9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
})

// zoneAliases are those of Square's names that are not a city of the zone database.
var zoneAliases = map[string]string{
	"Eastern Time (US & Canada)": "America/New_York", "Central Time (US & Canada)": "America/Chicago",
	"Mountain Time (US & Canada)": "America/Denver", "Pacific Time (US & Canada)": "America/Los_Angeles",
	"Atlantic Time (Canada)": "America/Halifax", "Arizona": "America/Phoenix", "Alaska": "America/Anchorage",
	"Hawaii": "Pacific/Honolulu", "Edinburgh": "Europe/London",
}

// zoneNamed returns nil for a name that it does not know.
func (c *clock) zoneNamed(name string) *time.Location {
	const most = 100 // so that a file of nonsense costs little
	zone, seen := c.zones[name]
	if !seen && len(c.zones) < most {
		zone = findZone(name)
		c.zones[strings.Clone(name)] = zone
	}
	return zone
}

func findZone(name string) *time.Location {
	if hours, known := zoneHours[strings.ToUpper(name)]; known {
		return time.FixedZone(name, int(hours*3600))
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, strings.TrimLeft(name, "GMTUC")); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(name, offset)
		}
	}
	for _, full := range []string{zoneAliases[name], name, "Europe/" + name, "Australia/" + name, "Asia/" + name} {
		if zone, err := time.LoadLocation(full); err == nil && strings.Contains(full, "/") {
			return zone
		}
	}
	return nil
}
